#include "check/checker.h"

#include <fmt/core.h>

#include <thread>

#include "check/block_observer.h"

namespace warpglass::check {
namespace {

using namespace std::chrono_literals;

/// Calls `visit(row, slice, bytes)` for each run of bytes. Boxes without gaps are one run.
template <class Visit>
void for_each_run(const Box& box, const Box& other, Visit visit) {
  const auto [width, height, depth] = box.extent;
  const auto is_packed = [&](const Box& each) {
    return (height == 1 || each.row_pitch == width) &&
           (depth == 1 || each.slice_pitch == width * height);
  };
  if (is_packed(box) && is_packed(other)) return visit(0, 0, width * height * depth);
  for (uint64_t slice = 0; slice < depth; ++slice) {
    for (uint64_t row = 0; row < height; ++row) visit(row, slice, width);
  }
}

uint64_t offset_in(const Box& box, uint64_t row, uint64_t slice) {
  return box.address - box.allocation->address + row * box.row_pitch + slice * box.slice_pitch;
}

std::optional<Kind> kind_of(const exec::Fault& fault) {
  const std::string_view message = fault.what();
  switch (fault.kind) {
    case exec::FaultKind::IllegalAddress:
      return message.find("freed") != message.npos || message.find("destroyed") != message.npos
                 ? Kind::UseAfterFree
                 : Kind::OutOfBounds;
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

struct Checker::State {
  exec::Memory& memory;
  unsigned lockstep_lanes;
  Findings findings;
  Sites sites;
  Shadows shadows;
  Timeline timeline;

  /// Null for the host's own memory, and for a range that spans several mappings.
  Shadow* shadow_of(const Box& box) {
    const auto [width, height, depth] = box.extent;
    if (!box.allocation || width * height * depth == 0) return nullptr;
    return offset_in(box, height - 1, depth - 1) + width <= box.allocation->size
               ? &shadows.of(box.allocation)
               : nullptr;
  }

  void record(const Box& box, bool writes, const std::string& action, const WorkOrder& order) {
    Shadow* shadow = shadow_of(box);
    if (shadow == nullptr) return;
    const auto event =
        std::make_shared<const Event>(Event{{.host_calls = order.submitted_by}, action});
    for_each_run(box, box, [&](uint64_t row, uint64_t slice, uint64_t bytes) {
      timeline.access_from_host(*shadow,
                                {order.id, offset_in(box, row, slice), bytes, writes, event}, order,
                                sites, findings);
    });
  }

  void mark_written(const Box& box) {
    Shadow* shadow = shadow_of(box);
    if (shadow == nullptr) return;
    for_each_run(box, box, [&](uint64_t row, uint64_t slice, uint64_t bytes) {
      shadow->written.write(offset_in(box, row, slice), bytes);
    });
  }

  uint64_t count_unwritten(const Box& box) {
    Shadow* shadow = shadow_of(box);
    if (shadow == nullptr) return 0;
    uint64_t unwritten = 0;
    for_each_run(box, box, [&](uint64_t row, uint64_t slice, uint64_t bytes) {
      unwritten += shadow->written.count_unwritten(offset_in(box, row, slice), bytes);
    });
    return unwritten;
  }

  void note_unwritten(const Box& source, const WorkOrder& order) {
    const uint64_t unwritten = count_unwritten(source);
    if (unwritten == 0) return;
    findings.add(
        {.kind = Kind::Uninitialised,
         .is_note = true,
         .event = {{.host_calls = order.submitted_by}, "copy"},
         .message = fmt::format("a copy to the host takes {} bytes of {} that nothing has written; "
                                "that is harmless only if they are padding or go unused",
                                unwritten, describe(*source.allocation)),
         .allocation = source.allocation});
  }
};

Checker::Checker(exec::Memory& memory, unsigned lockstep_lanes, Findings::Sink sink)
    : state_(new State{memory, lockstep_lanes, Findings(std::move(sink))}) {
  memory.record_call_stacks();
}

Checker::~Checker() = default;

void Checker::launch(const exec::Launch& launch, const WorkOrder& order,
                     std::function<void(uint64_t)> on_progress,
                     const std::function<void()>& yield) {
  std::unique_lock lock(mutex_);
  const auto let_others_run = [&] {
    Timeline::Running own = state_->timeline.suspend();
    lock.unlock();
    if (yield) yield();
    std::this_thread::sleep_for(1ms);  // A copy that wants the mutex would not get it otherwise.
    lock.lock();
    state_->timeline.resume(std::move(own));
  };
  state_->shadows.tidy();
  state_->timeline.start_launch(launch, order);
  LaunchCheckers checkers{{launch, state_->findings, state_->sites},
                          state_->shadows,
                          state_->timeline,
                          state_->lockstep_lanes,
                          let_others_run};
  try {
    // On one thread, the findings repeat exactly and the shadows need no locks.
    exec::run_grid(launch,
                   {.in_order = true,
                    .make_observer = [&] { return std::make_unique<BlockObserver>(checkers); },
                    .on_progress = std::move(on_progress)});
  } catch (const exec::Fault& fault) {
    const std::optional<Kind> kind = kind_of(fault);
    if (kind) state_->findings.add(finding_of(*kind, fault));
    state_->findings.flush_repeats();
    if (kind) throw ReportedFault(fault);
    throw;
  }
  state_->findings.flush();
}

void Checker::copy(const Box& destination, const Box& source, const WorkOrder& order) {
  const std::lock_guard lock(mutex_);
  state_->record(source, false, "copy's read", order);
  state_->record(destination, true, "copy's write", order);
  Shadow* from = state_->shadow_of(source);
  Shadow* to = state_->shadow_of(destination);
  if (from != nullptr && to != nullptr &&
      destination.allocation->kind == exec::MemoryKind::Device) {
    for_each_run(destination, source, [&](uint64_t row, uint64_t slice, uint64_t bytes) {
      to->written.copy(offset_in(destination, row, slice), from->written,
                       offset_in(source, row, slice), bytes);
    });
  } else {
    if (from != nullptr) state_->note_unwritten(source, order);
    state_->mark_written(destination);
  }
  state_->findings.flush();
}

void Checker::access(const Box& box, bool writes, const std::string& action,
                     const WorkOrder& order) {
  const std::lock_guard lock(mutex_);
  state_->record(box, writes, action, order);
  if (writes) state_->mark_written(box);
  state_->findings.flush();
}

void Checker::require_written(const Box& box, const std::string& function, const WorkOrder& order) {
  const std::lock_guard lock(mutex_);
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
            .advice = "check the pointers, the sizes and the leading dimensions"});
    throw ReportedFault(fault);
  }
}

void Checker::report(Finding finding) {
  const std::lock_guard lock(mutex_);
  state_->findings.add(std::move(finding));
  state_->findings.flush();
}

void Checker::report_leaks() {
  const std::lock_guard lock(mutex_);
  for (const exec::AllocationRef& allocation : state_->memory.allocations()) {
    if (is_variable(*allocation) || allocation->kind == exec::MemoryKind::Registered) continue;
    state_->findings.add({.kind = Kind::Leak,
                          .event = {{.host_calls = allocation->made_by}, "allocation"},
                          .message = describe(*allocation) + " is never freed"});
  }
  state_->findings.flush_repeats();
}

void Checker::flush() {
  const std::lock_guard lock(mutex_);
  state_->findings.flush_repeats();
}

}  // namespace warpglass::check
