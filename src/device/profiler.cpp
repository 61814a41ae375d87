// The runner of `profile`: it times each piece of work and records it for the command line.

#include <fmt/format.h>
#include <unistd.h>

#include <fstream>
#include <list>

#include "analysis/predictor.h"
#include "device/assembler.h"
#include "device/details.h"
#include "device/launch_filter.h"
#include "device/links.h"
#include "device/managed_pages.h"
#include "device/operators.h"
#include "device/runner.h"
#include "exec/kernel.h"
#include "records/entry.h"
#include "support/error.h"
#include "support/text.h"

namespace warpglass::device {
namespace {

constexpr Cycles kWatchedCycles{6000};
constexpr size_t kMostDetailedKernels = 32;
/// A launch that may wait, and that ends no block over this many reports, lets other work run.
constexpr unsigned kIdleReportsBeforeYield = 4;

records::Placement placement_of(const Occasion& occasion) {
  return {.process = ::getpid(),
          .device = occasion.device,
          .stream = occasion.stream,
          .start = occasion.start};
}

records::Caller caller_of(const Marks& marks) {
  records::Caller caller{.operator_name = marks.operator_name, .ranges = marks.ranges};
  if (const PythonLine* python = marks.python_line)
    std::tie(caller.file, caller.line) = std::tie(python->file, python->line);
  return caller;
}

records::LibraryCall call_record(const LibraryCall& call, const Occasion& occasion,
                                 const gpu::Description& gpu) {
  records::LibraryCall record{.function = call.name,
                              .shape = call.shape,
                              .placement = placement_of(occasion),
                              .nvtx_ranges = fmt::to_string(fmt::join(occasion.marks->ranges, "/")),
                              .caller = caller_of(*occasion.marks)};
  if (call.link_time) {
    record.time = *call.link_time;
    record.wait = occasion.wait;
    record.limiter = "link";
  }
  Nanoseconds longest;
  for (const analysis::LibraryStep& step : call.steps) {
    const analysis::LibraryEstimate estimate = analysis::estimate(step, gpu);
    record.time += estimate.time;
    record.flops += estimate.flops;
    if (estimate.time > longest) record.limiter = estimate.limiter;
    longest = std::max(longest, estimate.time);
  }
  return record;
}

/// Those that only some machines or kernels have are left out if they are zero.
records::Named<double> stalls_by_name(const std::array<double, timing::kStallKinds>& shares) {
  records::Named<double> named;
  for (size_t index = 0; index < timing::kStallKinds; ++index) {
    using enum timing::Stall;
    const auto stall = static_cast<timing::Stall>(index);
    if (shares[index] != 0 || !is_among(stall, Clause, Tokens, BulkCopy, Product, Mbarrier))
      named.add(name_of(stall), shares[index]);
  }
  return named;
}

void add_findings(records::Launch& record, const analysis::LaunchProfile& profile) {
  record.limiter = name_of(profile.limiter);
  record.explanation = profile.explanation;
  record.stalls = stalls_by_name(profile.stalls);
  for (const auto& [role, shares] : profile.role_stalls)
    record.roles.add(timing::kRoleNames[static_cast<size_t>(role)], stalls_by_name(shares));
  for (size_t index = 0; index < analysis::kLimiterKinds; ++index)
    record.utilisation.add(analysis::kLimiterNames[index], profile.utilisation[index]);
  for (const analysis::LineProfile& line : profile.lines)
    record.lines.push_back(
        {line.file, line.line, line.share, std::string(name_of(line.main_stall))});
  for (const analysis::Advice& item : profile.advice)
    record.advice.push_back(
        {item.text, item.file, item.line, item.speedup, item.kind, item.is_timed});
  record.notes = profile.notes;
  record.code = profile.is_from_listing ? "listing" : "estimated";
  record.active_lanes = profile.active_lanes;
  record.expected_error = profile.expected_error;
}

/// Each under its own name, and then under Nsight Compute's.
void add_counters(records::Launch& record, const analysis::LaunchProfile& profile) {
  for (const analysis::Counter& counter : profile.counters) {
    if (counter.name != "registers") record.counters.add(counter.name, counter.value);
  }
  record.counters.add("gpu__time_duration.sum", profile.time.count());
  record.counters.add("gpc__cycles_elapsed.max", profile.cycles.count());
  for (const analysis::Counter& counter : profile.counters) {
    if (!counter.metric.empty()) record.counters.add(counter.metric, counter.value);
  }
}

records::Launch launch_record(const exec::Launch& launch, const Occasion& occasion,
                              const analysis::LaunchProfile& profile) {
  const std::string& symbol = launch.kernel->name();
  records::Launch record{
      .kernel = plain_function_name(symbol),
      .name = demangle(symbol),
      .symbol = symbol,
      .grid = {launch.grid.x, launch.grid.y, launch.grid.z},
      .block = {launch.block.x, launch.block.y, launch.block.z},
      .cluster = {launch.cluster.x, launch.cluster.y, launch.cluster.z},
      .registers = static_cast<unsigned>(profile.counter("registers")),
      .shared = launch.kernel->static_shared() + launch.dynamic_shared,
      .time = profile.time,
      .cycles = profile.cycles,
      .clock = profile.clock,
      .energy = profile.energy,
      .sampled = profile.sampled,
      .timed_fraction = profile.timed_fraction,
      .sampling_error = profile.sampling_error,
      .reused = profile.reused,
      .occupancy = {profile.occupancy.blocks_per_unit, profile.occupancy.waves_per_unit,
                    profile.occupancy.fraction, std::string(name_of(profile.occupancy.limiter)),
                    profile.achieved_occupancy},
      .dram_traffic = profile.dram_traffic,
      .requested = profile.requested_bytes,
      .flops = profile.flops,
      .main_pipe = gpu::kPipeNames[static_cast<size_t>(profile.main_pipe)],
      .placement = placement_of(occasion),
      .nvtx_ranges = fmt::to_string(fmt::join(occasion.marks->ranges, "/")),
      .ptx_target = launch.kernel->program().target,
      .is_other_target = occasion.function->module().code().is_other_target,
      .label = label_of_kernel(symbol),
      .caller = caller_of(*occasion.marks)};
  add_findings(record, profile);
  add_counters(record, profile);
  return record;
}

class Profiler : public Runner {
 public:
  Profiler(Session& session, const gpu::Description& gpu, unsigned threads)
      : Runner(session), gpu_(gpu), threads_(threads), filter_(session.settings()) {
    if (!settings().memory_trace.empty()) trace_.open(settings().memory_trace, std::ios::app);
  }

  Nanoseconds launch(const exec::Launch& launch, unsigned registers, const Occasion& occasion,
                     const Progress& progress) override {
    if (!filter_.selects(launch.kernel->name(), *occasion.marks)) {
      managed_.fault_in(launch, gpu_.dram.size);
      if (occasion.marks->trial != Trial::None)
        return time_launch(launch, registers, occasion, progress).time;
      return Runner::launch(launch, registers, occasion, progress);
    }
    analysis::LaunchProfile profile = time_launch(launch, registers, occasion, progress);
    // OpenCL moves a buffer to the device that uses it.
    if (settings().devices > 1 && occasion.buffers.empty()) add_peer_traffic(launch, profile);
    const Nanoseconds faults = fault_in(launch, profile, occasion);
    Occasion after_faults = occasion;
    after_faults.start += faults;
    session().append(launch_record(launch, after_faults, profile));
    ++launches_timed_;
    if (trace_.is_open() && !trace_.flush()) fail("cannot write {}", settings().memory_trace);
    if (wants_details(launch.kernel->name(), profile.time)) {
      const gpu::BlockNeeds needs{static_cast<unsigned>(launch.block.count()), registers,
                                  launch.kernel->static_shared() + launch.dynamic_shared};
      session().append(details_of(gpu_, *occasion.function, needs, profile));
    }
    if (occasion.engine_share != nullptr) *occasion.engine_share = profile.gpu_share;
    return profile.time + faults;
  }

  Nanoseconds copy(const Copy& copy, const Occasion& occasion) override {
    if (copy.prefetches_to_device) return prefetch(copy, occasion);
    copy.perform();
    if (copy.is_between_devices()) {
      const Nanoseconds time = time_peer_copy(gpu_, copy.extent.bytes(), copy.is_direct);
      session().append(records::Transfer{copy.is_direct ? "peer_to_peer" : "peer_through_host",
                                         copy.extent.bytes(), time, true, placement_of(occasion)});
      return time;
    }
    const bool from_device = copy.source.is_on_device();
    const bool to_device = copy.destination.is_on_device();
    if (!from_device && !to_device) return {};
    using enum timing::Direction;
    const auto direction = !from_device ? HostToDevice : to_device ? DeviceToDevice : DeviceToHost;
    const bool pinned = copy.source.allocation && copy.destination.allocation;
    const Nanoseconds time = timing::time_transfer(gpu_, direction, copy.extent.bytes(), pinned);
    session().append(records::Transfer{fmt::format("{}_to_{}", side(from_device), side(to_device)),
                                       copy.extent.bytes(), time, pinned, placement_of(occasion)});
    return time;
  }

  Nanoseconds fill(const Fill& fill, const Occasion& /*occasion*/) override {
    fill.perform();
    // A fill moves as much through memory as a copy of half its size.
    return timing::time_transfer(gpu_, timing::Direction::DeviceToDevice, fill.extent.bytes() / 2,
                                 true);
  }

  Nanoseconds call_library(const LibraryCall& call, const Occasion& occasion) override {
    call.perform();
    if (call.link_time == Nanoseconds(0)) return {};
    if (!filter_.selects_call(call.name, *occasion.marks))
      return occasion.marks->trial != Trial::None ? call_record(call, occasion, gpu_).time
                                                  : Nanoseconds();
    if (call.steps.empty() && !call.link_time) {
      session().append(records::UntimedCall{call.name});
      return {};
    }
    const records::LibraryCall record = call_record(call, occasion, gpu_);
    session().append(record);
    return record.time;
  }

 private:
  /// A launch that yields keeps its model, so the launch that runs meanwhile needs another.
  struct Model {
    unsigned device = 0;
    std::optional<analysis::Predictor> predictor;
    Progress progress;  ///< Set while it times a launch.
  };

  const Settings& settings() const { return session().settings(); }

  void add_peer_traffic(const exec::Launch& launch, analysis::LaunchProfile& profile) const {
    const Bytes traffic = estimate_peer_traffic(launch, profile.requested_bytes);
    if (traffic == Bytes(0)) return;
    const Nanoseconds time = time_peer_copy(gpu_, traffic, true);
    profile.notes.push_back(fmt::format(
        "About {} of its accesses are to another device. Its time is at least what the link takes "
        "for them, which is fitted to published figures; its cycles and counters take them for "
        "local.",
        format_bytes(traffic)));
    profile.time = std::max(profile.time, time);
  }

  /// Page faults are reported as a copy before the launch.
  Nanoseconds fault_in(const exec::Launch& launch, const analysis::LaunchProfile& profile,
                       const Occasion& occasion) {
    const Bytes moved =
        managed_.fault_in(launch, std::max(profile.dram_traffic, profile.requested_bytes));
    const Nanoseconds time = timing::time_faults(gpu_, moved);
    if (time > Nanoseconds(0))
      session().append(
          records::Transfer{"managed_to_device", moved, time, false, placement_of(occasion)});
    return time;
  }

  Nanoseconds prefetch(const Copy& copy, const Occasion& occasion) {
    const bool to_device = copy.prefetches_to_device == true;
    const Bytes moved =
        managed_.prefetch(*copy.source.allocation, copy.extent.bytes(),
                          to_device ? std::optional(occasion.device) : std::nullopt);
    if (moved == Bytes(0) || gpu_.host.pcie_generation == 0) return {};
    using enum timing::Direction;
    const Nanoseconds time =
        timing::time_transfer(gpu_, to_device ? HostToDevice : DeviceToHost, moved, true);
    session().append(records::Transfer{fmt::format("managed_to_{}", side(to_device)), moved, time,
                                       true, placement_of(occasion)});
    return time;
  }

  analysis::Retiming retiming() const {
    using enum analysis::Retiming;
    return settings().advice == "timed" ? All : settings().advice == "auto" ? Short : None;
  }

  Model& add_model(unsigned device) {
    Model& model = models_.emplace_back();
    model.device = device;
    model.predictor.emplace(
        gpu_,
        timing::Options{.sample = settings().sample,
                        .cold_caches = settings().cold_caches,
                        .threads = threads_,
                        .timeline = settings().details ? kWatchedCycles : Cycles(0),
                        .on_request = request_tracer(),
                        .on_progress = [&model](double share) { model.progress(share); }},
        retiming());
    return model;
  }

  analysis::LaunchProfile time_launch(const exec::Launch& launch, unsigned registers,
                                      const Occasion& occasion, const Progress& progress) {
    const auto idle = std::ranges::find_if(models_, [&](const Model& model) {
      return model.device == occasion.device && !model.progress;
    });
    Model& model = idle != models_.end() ? *idle : add_model(occasion.device);
    model.progress = [&, last_share = 0.0, idle_reports = 0U](double share) mutable {
      progress(share);
      idle_reports = std::exchange(last_share, share) == share ? idle_reports + 1 : 0;
      if (occasion.yield && idle_reports >= kIdleReportsBeforeYield) occasion.yield();
    };
    const auto make_idle = [](Model* used) { used->progress = nullptr; };
    const std::unique_ptr<Model, decltype(make_idle)> in_use(&model, make_idle);
    return model.predictor->time_launch(launch, registers, [&] {
      return list_machine_code(occasion.function->code(), launch.kernel->entry());
    });
  }

  static const char* side(bool is_device) { return is_device ? "device" : "host"; }

  /// For each kernel's first launch, and again for one that is much longer.
  bool wants_details(const std::string& symbol, Nanoseconds time) {
    if (!settings().details ||
        (detailed_.size() == kMostDetailedKernels && !detailed_.contains(symbol)))
      return false;
    Nanoseconds& longest = detailed_[symbol];
    if (time < longest * 2) return false;
    longest = time;
    return true;
  }

  std::function<void(const timing::TracedRequest&)> request_tracer() {
    if (settings().memory_trace.empty()) return nullptr;
    return [this](const timing::TracedRequest& request) {
      trace_ << fmt::format("{},{},{},{},{:#x},{:#x},{}\n", launches_timed_, request.cycle.count(),
                            request.unit, request.kind, request.address, request.sectors,
                            request.latency.count());
      if (!trace_) fail("cannot write {}", settings().memory_trace);
    };
  }

  const gpu::Description& gpu_;
  const unsigned threads_;
  std::ofstream trace_;
  uint64_t launches_timed_ = 0;
  std::map<std::string, Nanoseconds> detailed_;
  LaunchFilter filter_;
  ManagedPages managed_;
  std::list<Model> models_;
};

}  // namespace

std::unique_ptr<Runner> make_profiler(Session& session, const gpu::Description& gpu,
                                      unsigned threads) {
  return std::make_unique<Profiler>(session, gpu, threads);
}

}  // namespace warpglass::device
