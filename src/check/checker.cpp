#include "check/checker.h"

#include <fmt/core.h>

#include <thread>

#include "check/block_observer.h"
#include "check/transactions/rounds.h"

namespace warpglass::check {
namespace {

/// The work of no stream, which never ends.
constexpr WorkId kLoan{UINT32_MAX, UINT64_MAX};

Box without_allocation(Box box) {
  box.allocation = nullptr;
  return box;
}

bool is_within_hosts_reach(const Box& box) {
  return !box.is_empty() && (!box.allocation || is_host_visible(box.allocation->kind));
}

std::optional<Kind> kind_of(const exec::Fault& fault) {
  const std::string_view message = fault.what();
  switch (fault.kind) {
    case exec::FaultKind::IllegalAddress:
      return message.find("freed") != message.npos || message.find("destroyed") != message.npos
                 ? Kind::UseAfterFree
                 : Kind::OutOfBounds;
    case exec::FaultKind::StackOverflow:
    case exec::FaultKind::InvalidCall:
      return message.find("pure virtual") == message.npos ? std::optional(Kind::OutOfBounds)
                                                          : std::nullopt;
    case exec::FaultKind::MisalignedAddress: return Kind::Misaligned;
    case exec::FaultKind::Deadlock: return Kind::Deadlock;
    default: return std::nullopt;
  }
}

Finding finding_of(Kind kind, const exec::Fault& fault) {
  return {
      .kind = kind,
      .event = {{fault.kernel, fault.file, fault.line}, "", fault.block, fault.thread},
      .message = fault.cause,
      .advice =
          kind == Kind::Deadlock
              ? "make sure that what each thread waits for is done by one that is not waiting too"
              : ""};
}

}  // namespace

struct Checker::State : Records {
  exec::Memory& memory;
  Findings::Sink sink;
  unsigned running_launches = 0;

  /// Null for the host's own memory, and for a range that spans several mappings.
  Shadow* shadow_of(const Box& box) {
    if (!box.allocation || box.is_empty() || !box.allocation->contains(box.address, box.span()))
      return nullptr;
    return &shadows.of(box.allocation);
  }

  void record(const Use& use, WorkId work, const WorkOrder& order) {
    Shadow* shadow = shadow_of(use.box);
    if (shadow == nullptr) return;
    const auto event = std::make_shared<const Event>(Event{
        .place = {.host_calls = order.submitted_by}, .action = use.action, .device = use.device});
    shadow->history.add({work, without_allocation(use.box), use.writes, event}, order, *shadow,
                        timeline, sites, findings);
    shadow->prepared_for = 0;  // A launch that is waiting has yet to hear of it.
  }

  void define(const Box& box) {
    Shadow* shadow = shadow_of(box);
    if (shadow == nullptr) return;
    box.for_each_row([&](uint64_t start, uint64_t bytes) {
      shadow->marks.define(start - shadow->allocation.address, bytes);
    });
  }

  uint64_t count_unwritten(const Box& box) {
    Shadow* shadow = shadow_of(box);
    if (shadow == nullptr) return 0;
    shadow->note_host_writes(box.address, box.span());
    uint64_t unwritten = 0;
    box.for_each_row([&](uint64_t start, uint64_t bytes) {
      unwritten += shadow->marks.count_undefined(start - shadow->allocation.address, bytes);
    });
    return unwritten;
  }

  void copy_marks(const Box& destination, Shadow& to, const Box& source, Shadow& from) {
    from.note_host_writes(source.address, source.span());
    const bool is_one_row = destination.is_packed() && source.is_packed();
    for (uint64_t slice = 0; slice < (is_one_row ? 1 : source.extent[2]); ++slice) {
      for (uint64_t row = 0; row < (is_one_row ? 1 : source.extent[1]); ++row) {
        to.marks.copy(destination.address_of(row, slice) - to.allocation.address, from.marks,
                      source.address_of(row, slice) - from.allocation.address,
                      is_one_row ? source.span() : source.extent[0]);
      }
    }
    to.has_cleared_bits |= from.has_cleared_bits;
  }

  void download(const Box& source, Shadow& from, const WorkOrder& order) {
    const uint64_t unwritten = count_unwritten(source);
    if (unwritten == 0) return;
    const Event copy{{.host_calls = order.submitted_by}, "copy"};
    // Bits that are only ever set need a buffer that was cleared.
    const Mark ored = from.has_cleared_bits || !source.is_packed()
                          ? Mark{}
                          : from.marks.find(source.address - from.allocation.address, source.span(),
                                            [](Mark mark) { return mark.is_set_by_bits != 0; });
    if (ored) {
      Finding finding = sources.finding_of(ored);
      finding.other = copy;
      finding.message += ", and the bits that nothing sets are copied to the host";
      return findings.add(std::move(finding));
    }
    findings.add(
        {.kind = Kind::Uninitialised,
         .is_note = true,
         .event = copy,
         .message = fmt::format("a copy to the host takes {} bytes of {} that nothing has written; "
                                "that is harmless only if they are padding or go unused",
                                unwritten, describe(*source.allocation)),
         .allocation = source.allocation});
  }
};

Checker::Checker(exec::Memory& memory, unsigned lockstep_lanes, Findings::Sink sink)
    : state_(new State{{lockstep_lanes, Findings(sink)}, memory, std::move(sink)}) {
  memory.record_call_stacks();
  for (const exec::AllocationRef& allocation : memory.allocations())
    state_->define({allocation, allocation->address, {allocation->size, 1, 1}});
}

Checker::~Checker() = default;

std::unique_lock<std::mutex> Checker::take_turn() {
  ++waiting_;
  std::unique_lock lock(mutex_);
  --waiting_;
  return lock;
}

void Checker::launch(const exec::Launch& launch, WorkOrder& order,
                     std::span<const BufferArgument> arguments,
                     const std::function<void(uint64_t)>& on_progress,
                     const std::function<void()>& yield) {
  auto lock = take_turn();
  const auto let_others_run = [&] {
    lock.unlock();
    if (yield) yield();
    while (waiting_ != 0) std::this_thread::yield();
    lock = take_turn();
  };
  if (order.host != nullptr) order.host->report_to(state_->sink);
  if (state_->running_launches++ == 0) {
    state_->shadows.tidy();
    state_->sources.tidy();
  }
  LaunchContext context(launch, {order, arguments, let_others_run}, *state_);
  try {
    const uint64_t committed = run_transactions(context, on_progress);
    // On one thread, the findings repeat exactly and the shadows need no locks.
    exec::run_grid(launch, {.first_block = committed,
                            .in_order = true,
                            .make_observer = [&] { return make_block_observer(context); },
                            .on_progress =
                                [&](uint64_t started) {
                                  if (on_progress) on_progress(committed + started);
                                }});
  } catch (const exec::Fault& fault) {
    const std::optional<Kind> kind = kind_of(fault);
    if (kind) state_->findings.add(finding_of(*kind, fault));
    state_->findings.flush_repeats();
    --state_->running_launches;
    if (kind) throw ReportedFault(fault);
    throw;
  }
  context.host_memory.finish();
  order.after.add(state_->timeline.resolve(context.order.acquired));
  --state_->running_launches;
  state_->findings.flush();
}

void Checker::under_truce(std::span<const Use> uses, const WorkOrder& order,
                          const std::function<void()>& work) {
  if (order.host == nullptr) return work();
  order.host->report_to(state_->sink);
  std::list<Host::Truce> truces;
  for (const Use& use : uses) {
    if (is_within_hosts_reach(use.box))
      truces.emplace_back(*order.host, use.box.address, use.box.span());
  }
  work();
  for (const Use& use : uses) {
    if (!use.may_meet_host || !is_within_hosts_reach(use.box)) continue;
    const Event event{{.host_calls = order.submitted_by}, use.action};
    order.host->add(
        std::make_shared<Host::Claim>(Host::Claim{order.id, use.writes, event, use.box.allocation}),
        use.box);
  }
}

void Checker::copy(const Use& destination, const Use& source, const WorkOrder& order,
                   const std::function<void()>& perform) {
  {
    const auto lock = take_turn();
    state_->record(source, order.id, order);
    state_->record(destination, order.id, order);
    Shadow* from = state_->shadow_of(source.box);
    Shadow* to = state_->shadow_of(destination.box);
    if (from != nullptr && to != nullptr && to->allocation.kind == exec::MemoryKind::Device) {
      state_->copy_marks(destination.box, *to, source.box, *from);
    } else {
      if (from != nullptr) state_->download(source.box, *from, order);
      state_->define(destination.box);
    }
    state_->findings.flush();
  }
  under_truce(std::array{source, destination}, order, perform);
}

void Checker::access(std::span<const Use> uses, const WorkOrder& order,
                     const std::function<void()>& perform) {
  {
    const auto lock = take_turn();
    for (const Use& use : uses) {
      state_->record(use, order.id, order);
      if (use.writes) state_->define(use.box);
    }
    state_->findings.flush();
  }
  under_truce(uses, order, perform);
}

void Checker::allocate(const Box& box, const WorkOrder& order) {
  const auto lock = take_turn();
  state_->record({box, true, "stream-ordered allocation"}, order.id, order);
  state_->findings.flush();
}

void Checker::await_value(const Box& word, WorkOrder& order) {
  const auto lock = take_turn();
  if (Shadow* shadow = state_->shadow_of(word))
    order.after.add(shadow->history.behind_value_at(word.address, state_->timeline, state_->sites));
}

void Checker::lend(const Box& box, bool may_write, const WorkOrder& order) {
  const auto lock = take_turn();
  state_->record({box, may_write, kMapping}, kLoan, order);
  state_->findings.flush();
}

void Checker::take_back(const Box& box, bool may_write, const WorkOrder& order) {
  const auto lock = take_turn();
  if (Shadow* shadow = state_->shadow_of(box))
    shadow->history.remove(kLoan, without_allocation(box), may_write);
  state_->record({box, may_write, kMapping}, order.id, order);
  state_->findings.flush();
}

void Checker::require_written(const Box& box, const std::string& function, const WorkOrder& order) {
  const auto lock = take_turn();
  const uint64_t unwritten = state_->count_unwritten(box);
  if (unwritten == 0) return;
  state_->findings.add(
      {.kind = Kind::Uninitialised,
       .event = {{.host_calls = order.submitted_by}, "read by " + function},
       .message = fmt::format("{} computes with {} bytes of {} that nothing has written", function,
                              unwritten, describe(*box.allocation)),
       .advice = "write the whole operand first; a matrix product reads C unless beta is 0",
       .allocation = box.allocation});
  state_->findings.flush();
}

void Checker::perform(const std::function<void()>& work, const std::string& function,
                      const WorkOrder& order) {
  try {
    work();
  } catch (const exec::Fault& fault) {
    report({.kind = kind_of(fault).value_or(Kind::OutOfBounds),
            .event = {{.host_calls = order.submitted_by}, function},
            .message = fault.what(),
            .advice = fault.kind == exec::FaultKind::Deadlock
                          ? "have every rank make the same calls in the same order, and put a send "
                            "and a receive that must overlap in one group"
                          : "check the pointers, the sizes and the leading dimensions"});
    throw ReportedFault(fault);
  }
}

void Checker::report(Finding finding) {
  const auto lock = take_turn();
  state_->findings.add(std::move(finding));
  state_->findings.flush();
}

void Checker::report_leaks() {
  const auto lock = take_turn();
  for (const exec::AllocationRef& allocation : state_->memory.allocations()) {
    if (is_variable(*allocation) || allocation->kind == exec::MemoryKind::Registered) continue;
    state_->findings.add({.kind = Kind::Leak,
                          .event = {{.host_calls = allocation->made_by}, "allocation"},
                          .message = describe(*allocation) + " is never freed"});
  }
  state_->findings.flush_repeats();
}

void Checker::forget_findings() {
  const auto lock = take_turn();
  state_->findings.forget();
}

void Checker::flush() {
  const auto lock = take_turn();
  state_->findings.flush_repeats();
}

}  // namespace warpglass::check
