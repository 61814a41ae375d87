#include "device/device.h"

#include <unistd.h>

#include <cstdio>
#include <utility>

#include "check/checker.h"
#include "device/checking_runner.h"
#include "device/fault_report.h"
#include "device/system.h"
#include "exec/invocation.h"
#include "support/thread.h"
#include "support/workers.h"

namespace warpglass::device {
namespace {

constexpr Bytes kPrintBuffer = kMiB;
constexpr Bytes kGridWorkspace{64};
constexpr unsigned kTasksBetweenMilestones = 2048;

exec::Engine engine_named(const std::string& name) {
  if (name == "interpreter") return exec::Engine::Interpreter;
  return name == "native" ? exec::Engine::Native : exec::Engine::Auto;
}

std::unique_ptr<Runner> make_runner(System& system, unsigned threads, exec::Memory& memory) {
  Session& session = system.session();
  switch (session.settings().mode) {
    case Mode::Check: return make_checking_runner(session, system.timed_gpu(), memory);
    case Mode::Profile: return make_profiler(session, system.timed_gpu(), threads);
    default: return std::make_unique<Runner>(session);
  }
}

/// The zeroed memory through which the blocks of a cooperative launch wait for each other.
class GridWorkspace {
 public:
  explicit GridWorkspace(exec::Launch& launch) : memory_(*launch.memory) {
    if (!launch.cooperative) return;
    storage_ = memory_.allocate(kGridWorkspace, exec::MemoryKind::Device, "grid barrier");
    if (storage_ == nullptr) fail("there is no device memory left for a cooperative launch");
    launch.environment[1] = storage_->address >> 32;
    launch.environment[2] = static_cast<uint32_t>(storage_->address);
  }
  GridWorkspace(const GridWorkspace&) = delete;
  ~GridWorkspace() {
    if (storage_) memory_.free(storage_->address);
  }

  void zero_through(Runner& runner, const Occasion& occasion) const {
    if (storage_ == nullptr) return;
    const Region region{
        .address = storage_->address, .host = storage_->host, .allocation = storage_};
    runner.fill({region, {kGridWorkspace.count()}, std::string(1, '\0')}, occasion);
  }

 private:
  exec::Memory& memory_;
  exec::AllocationRef storage_;
};

}  // namespace

Device::Device(System& system)
    : system_(system),
      gpu_(system.gpu()),
      memory_(gpu_.dram.allocatable()),
      common_(std::make_shared<Common>()) {
  const Settings& settings = system.session().settings();
  common_->controls.threads = settings.threads != 0 ? settings.threads : available_cores();
  common_->controls.engine = engine_named(settings.engine);
  if (settings.max_instructions != 0) {
    common_->controls.instructions_left =
        std::min<uint64_t>(settings.max_instructions, exec::Controls::kUnlimited - 1);
  }
  common_->controls.print = [this](std::string_view text) { print(text); };
  common_->controls.warn = [&system](std::string_view text) {
    system.session().warn(std::string(text));
  };
  follow_mode();
}

Device::Device(Device& first, unsigned index)
    : system_(first.system_),
      gpu_(first.gpu_),
      memory_(first.memory_, index),
      common_(first.common_) {}

void Device::follow_mode() {
  common_->controls.strict = system_.session().settings().strict || is_checked();
  common_->runner = make_runner(system_, common_->controls.usable_threads(), memory_);
  if (compute_.line == nullptr) make_lines();
}

void Device::make_lines() {
  if (system_.session().settings().mode == Mode::Run && !common_->controls.counts_instructions())
    return;
  for (Engine* engine : {&compute_, &upload_, &download_})
    engine->line = &system_.tasks().add_line();
}

bool Device::is_timed() const { return system_.session().settings().mode == Mode::Profile; }

bool Device::is_checked() const { return system_.session().settings().mode == Mode::Check; }

TaskRef Device::submit(Stream& stream, Work work) {
  // Registered this late, it runs before the destructors of whatever the work uses.
  if (!std::exchange(common_->finishes_at_exit, true))
    ::on_exit([](int, void* device) { static_cast<Device*>(device)->finish(); }, this);

  TaskGraph& tasks = system_.tasks();
  TaskRef task;
  TaskRef far_behind;
  if (!tasks.is_submitting() && ++stream.tasks_since_milestone == kTasksBetweenMilestones) {
    stream.tasks_since_milestone = 0;
    far_behind = std::exchange(stream.milestone, stream.last);
  }
  {
    const TaskGraph::Submission submission(tasks);
    work.stream = stream.id;
    stream.awaited.push_back(std::move(stream.last));
    task = stream.last = tasks.add(std::move(work), stream.awaited);
    stream.awaited.clear();
  }
  tasks.wait_for_room(std::move(far_behind));
  return task;
}

Nanoseconds Device::run_on(Engine& engine, const Task& task,
                           const std::function<Nanoseconds(const Occasion&)>& run) {
  Occasion occasion{.start = task.begin,
                    .device = index(),
                    .stream = task.work.stream,
                    .order = task.order.get(),
                    .marks = &task.origin->marks};
  if (engine.line != nullptr && task.work.waits == Work::Waits::PerhapsForEver) {
    occasion.yield = [&] { system_.tasks().yield(task); };
    occasion.step_aside = [&](const auto& meanwhile) { system_.tasks().yield(task, meanwhile); };
  }
  if (!is_timed()) return run(occasion);

  // Work that leaves part of its engine idle lets the next begin that much sooner.
  double share = 1;
  occasion.engine_share = &share;
  occasion.start = std::max(task.begin, engine.free_at);
  const Nanoseconds duration = run(occasion);
  engine.free_at = std::max(occasion.start, engine.free_at) + duration * share;
  return occasion.start - task.begin + duration;
}

void Device::on_fault(std::function<void()> listener) {
  const std::lock_guard lock(listeners_mutex_);
  fault_listeners_.push_back(std::move(listener));
}

TaskRef Device::submit_to(Engine& engine, Stream& stream, Work::Waits waits,
                          std::function<Nanoseconds(const Occasion&)> run, Work::Overlap overlap) {
  auto unless_faulted = [this, &engine, run = std::move(run)](const Task& task) {
    Nanoseconds duration;
    try {
      if (!fault()) duration = run_on(engine, task, run);
    } catch (const check::ReportedFault& fault) {
      fault_ = fault.kind;
    } catch (const exec::Fault& fault) {
      handle(fault);
    } catch (const std::exception& error) {
      system_.session().report_problem(Outcome::Unsupported, error.what());
      fault_ = exec::FaultKind::IllegalInstruction;
    }
    if (fault()) {
      const std::lock_guard lock(listeners_mutex_);
      for (const auto& listener : std::exchange(fault_listeners_, {})) listener();
    }
    system_.session().end_work();
    return duration;
  };
  system_.session().begin_work();
  return submit(
      stream,
      {.run = std::move(unless_faulted), .line = engine.line, .waits = waits, .overlap = overlap});
}

exec::Launch Device::describe_launch(KernelCall call, unsigned registers) {
  const exec::Kernel& kernel = call.function->kernel();
  const gpu::BlockNeeds needs{static_cast<unsigned>(call.block.count()), std::max(registers, 1U),
                              kernel.static_shared() + call.dynamic_shared};
  const unsigned blocks_per_unit = std::max(gpu::occupancy(gpu(), needs).blocks_per_unit, 1U);
  const exec::Dim3 cluster = call.cluster.value_or(exec::Dim3{});
  if (kernel.entry().grid_counts_clusters)
    call.grid = {call.grid.x * cluster.x, call.grid.y * cluster.y, call.grid.z * cluster.z};
  return {.kernel = &kernel,
          .memory = &memory_,
          .controls = &common_->controls,
          .machine = {gpu().units, gpu().threads_per_unit() / gpu::kWarpSize,
                      blocks_per_unit * gpu().units, gpu().clock},
          .grid = call.grid,
          .block = call.block,
          .dynamic_shared = call.dynamic_shared,
          .stack_limit = call.limits.stack,
          .parameters = std::move(call.parameters),
          .id = ++common_->launches,
          .cooperative = call.cooperative,
          .environment = call.environment,
          .cluster = cluster,
          .has_explicit_cluster = call.cluster.has_value(),
          .may_start_early = call.may_start_early,
          .runtime = call.runtime};
}

TaskRef Device::launch(Stream& stream, KernelCall call) {
  const auto overlap = call.may_start_early ? Work::Overlap::StartsEarly : Work::Overlap::Launch;
  const auto function = call.function;
  const unsigned registers = is_timed() ? function->registers_for_block(call.block.count()) : 0;
  auto buffers = std::move(call.buffers);
  auto run = [this, function, registers, buffers = std::move(buffers),
              launch = describe_launch(std::move(call), registers)](Occasion occasion) mutable {
    occasion.function = function.get();
    occasion.buffers = buffers;
    if (launch.runtime != nullptr && occasion.yield) {
      occasion.yield = [runtime = launch.runtime, yield = std::move(occasion.yield)] {
        runtime->start_children();
        yield();
      };
    }
    const GridWorkspace workspace(launch);
    workspace.zero_through(runner(), occasion);
    Watchdog::Launch watched(system_.watchdog(), launch.kernel->name(), common_->controls);
    const uint64_t prints = common_->prints;
    const Nanoseconds duration = runner().launch(launch, registers, occasion, [&](double share) {
      if (watched.share_done.exchange(share) != share) system_.tasks().note_progress();
    });
    if (common_->prints != prints) has_printed_ = true;
    return duration;
  };
  using enum Work::Waits;
  const auto waits = function->may_spin() ? PerhapsForEver : function->may_wait() ? Briefly : Never;
  return submit_to(compute_, stream, waits, std::move(run), overlap);
}

TaskRef Device::copy(Stream& stream, Copy copy) {
  const unsigned maker = copy.device.value_or(
      copy.source.holder().value_or(copy.destination.holder().value_or(index())));
  if (maker != index()) return system_.device(maker).copy(stream, std::move(copy));
  if (copy.is_between_devices()) {
    const exec::Memory& other = system_.device(copy.destination.allocation->device).memory();
    copy.is_direct = memory_.rights_to(*copy.destination.allocation) != exec::Rights::None ||
                     other.rights_to(*copy.source.allocation) != exec::Rights::None;
  }
  Engine& engine = copy.is_between_devices()         ? link_
                   : !copy.source.is_on_device()     ? upload_
                   : copy.destination.is_on_device() ? compute_
                                                     : download_;
  return submit_to(engine, stream, Work::Waits::Never,
                   [this, copy = std::move(copy)](const Occasion& occasion) {
                     return runner().copy(copy, occasion);
                   });
}

TaskRef Device::fill(Stream& stream, Fill fill) {
  return submit_to(upload_, stream, Work::Waits::Never,
                   [this, fill = std::move(fill)](const Occasion& occasion) {
                     return runner().fill(fill, occasion);
                   });
}

TaskRef Device::write_value(Stream& stream, Fill word) {
  const TaskGraph::Submission submission(system_.tasks());
  word.is_flag = true;
  std::vector<TaskRef>& writers = common_->value_writers[word.destination.address];
  const auto latest_done = std::ranges::find_if(writers.rbegin(), writers.rend(), is_done);
  if (latest_done != writers.rend()) writers.erase(writers.begin(), std::prev(latest_done.base()));
  return writers.emplace_back(fill(stream, std::move(word)));
}

TaskRef Device::wait_for_value(Stream& stream, exec::DeviceAddress address,
                               std::function<bool()> is_satisfied) {
  auto poll = [this, address, is_satisfied = std::move(is_satisfied)](
                  const TaskRef& just_ended) -> std::optional<TaskRef> {
    if (!fault() && !is_satisfied()) return std::nullopt;
    const auto found = common_->value_writers.find(address);
    if (just_ended || found == common_->value_writers.end()) return just_ended;
    const std::vector<TaskRef>& writers = found->second;
    const auto latest_done = std::ranges::find_if(writers.rbegin(), writers.rend(), is_done);
    return latest_done != writers.rend() ? *latest_done : nullptr;
  };
  return submit(stream, {.poll = std::move(poll)});
}

/// A library's kernels can reach no more than the program's.
void Device::confine(LibraryCall& call) const {
  if (system_.session().settings().devices == 1) return;
  for (const auto* operands : {&call.reads, &call.writes}) {
    for (const LibraryCall::Operand& operand : *operands) {
      const Region& region = operand.region;
      if (!region.allocation || memory_.rights_to(*region.allocation) != exec::Rights::None)
        continue;
      call.perform = [message = fmt::format("{} was given {:#x}, {}", call.name, region.address,
                                            memory_.describe(region.address))] {
        throw exec::Fault(exec::FaultKind::IllegalAddress, message);
      };
      return;
    }
  }
}

TaskRef Device::await(Stream& stream, std::function<TaskRef()> poll) {
  return submit(stream, {.poll = [poll = std::move(poll)](const TaskRef& /*just_ended*/) {
                  const TaskRef ender = poll();
                  return ender ? std::optional(ender) : std::nullopt;
                }});
}

TaskRef Device::exchange(Stream& stream, Exchange exchange) {
  const TaskGraph::Submission submission(system_.tasks());
  confine(exchange.send);
  confine(exchange.receive);
  const TaskRef sent = submit_to(link_, stream, Work::Waits::Never,
                                 [this, call = std::move(exchange.send)](const Occasion& occasion) {
                                   return runner().call_library(call, occasion);
                                 });
  await(stream, [sent, meet = std::move(exchange.meet)] { return meet(sent); });
  return submit_to(link_, stream, Work::Waits::Never,
                   [this, sent, call = std::move(exchange.receive)](Occasion occasion) {
                     occasion.wait = occasion.start - sent->begin;
                     return runner().call_library(call, occasion);
                   });
}

TaskRef Device::call_library(Stream& stream, LibraryCall call) {
  if (const unsigned runner = call.device.value_or(index()); runner != index())
    return system_.device(runner).call_library(stream, std::move(call));
  confine(call);
  return submit_to(compute_, stream, Work::Waits::Never,
                   [this, call = std::move(call)](const Occasion& occasion) {
                     return runner().call_library(call, occasion);
                   });
}

void Device::discard(Stream& stream, const exec::AllocationRef& allocation) {
  if (!is_checked()) return;
  // Whatever would race with a write to all of it may come after the free.
  const Region whole{.address = allocation->address, .allocation = allocation};
  system_.device(allocation->device)
      .call_library(stream, {.name = "a stream-ordered free",
                             .writes = {{whole, {allocation->size}}},
                             .perform = [] {}});
}

void Device::hand_over(Stream& stream, Handover handover) {
  if (!is_checked()) return;
  submit_to(compute_, stream, Work::Waits::Never,
            [this, handover = std::move(handover)](const Occasion& occasion) {
              runner().hand_over(handover, occasion);
              return Nanoseconds();
            });
}

TaskRef Device::call_host(Stream& stream, std::function<void()> function, bool is_quiet) {
  auto run = [this, function = std::move(function), is_quiet](const Task& task) {
    flush_printed();
    const auto call = [&] { run_as_host(function); };
    task.order ? check_host_function(runner(), *task.order, is_quiet, call) : call();
    return Nanoseconds();
  };
  return submit(stream, {.run = std::move(run), .waits = Work::Waits::PerhapsForEver});
}

TaskRef Device::unfold(Stream& stream, std::function<TaskRef()> submit_more) {
  return submit(stream, {.unfold = std::move(submit_more)});
}

TaskRef Device::mark(Stream& stream, std::shared_ptr<const void> kept) {
  return submit(stream, {.kept = std::move(kept)});
}

void Device::synchronise(TaskRef task) {
  system_.tasks().wait_for(std::move(task));
  flush_printed();
}

void Device::synchronise() {
  system_.tasks().wait_for_all();
  flush_printed();
}

Nanoseconds Device::elapsed(const Task& from, const Task& to) const {
  return is_timed() ? to.end - from.end : to.real_end - from.real_end;
}

void Device::handle(const exec::Fault& fault) {
  fault_ = fault.kind;
  flush_printed();
  if (fault.kind == exec::FaultKind::Stopped) common_->controls.stop = false;
  report_fault(system_.session(), fault);
}

void Device::print(std::string_view text) {
  std::unique_lock lock(common_->printed_mutex);
  ++common_->prints;
  common_->printed += text;
  if (common_->printed.size() < kPrintBuffer.count()) return;
  lock.unlock();
  flush_printed();
}

void Device::flush_printed() {
  const std::lock_guard lock(common_->printed_mutex);
  if (common_->printed.empty()) return;
  std::fwrite(common_->printed.data(), 1, common_->printed.size(), stdout);
  std::fflush(stdout);
  common_->printed.clear();
}

void Device::finish() {
  const std::lock_guard lock(system_.mutex());
  if (!system_.tasks().drain()) {
    system_.session().warn(
        "the program ended while some of its work was still waiting, so that work was given up");
  }
  flush_printed();
  runner().finish();
}

void Device::reset() {
  memory_.reset_heap();
  for (unsigned other = 0; other < system_.session().settings().devices; ++other) {
    memory_.set_peer_access(other, false);
    system_.device(other).memory().set_peer_access(index(), false);
  }
  has_printed_ = false;
}

void Device::restart_in_child() { make_lines(); }

void Device::shut_down() { runner().shut_down(); }

}  // namespace warpglass::device
