// The runner of `check`: it shows all work to the checkers, and records what they find.

#include "device/checking_runner.h"

#include <unistd.h>

#include "check/checker.h"
#include "check/host/host_function.h"
#include "device/host_place.h"
#include "records/entry.h"
#include "support/python_line.h"
#include "support/text.h"

namespace warpglass::device {
namespace {

using Use = check::Checker::Use;

std::optional<records::Dim3> record_of(const std::optional<exec::Dim3>& position) {
  if (!position) return std::nullopt;
  return records::Dim3{position->x, position->y, position->z};
}

records::Event record_of(const check::Event& event) {
  const check::Place& place = event.place;
  records::Event record{plain_function_name(place.kernel),
                        {place.file, place.line},
                        event.action,
                        record_of(event.block),
                        record_of(event.thread)};
  if (place.kernel.empty()) record.place = place_of(place.host_calls);
  return record;
}

records::Allocation record_of(const exec::Allocation& allocation) {
  records::Allocation record{allocation.address, Bytes(allocation.size), allocation.label,
                             place_of(allocation.made_by)};
  if (!allocation.freed_by.empty()) record.freed = place_of(allocation.freed_by);
  return record;
}

/// Of the launch that this thread is checking, if Python made it.
thread_local const PythonLine* launching_line = nullptr;

records::Finding record_of(const check::Finding& finding) {
  records::Finding record{.kind = check::kKindNames[static_cast<size_t>(finding.kind)],
                          .is_note = finding.is_note,
                          .event = record_of(finding.event),
                          .message = finding.message,
                          .advice = finding.advice,
                          .count = finding.count,
                          .program = path_of_program()};
  // A framework's own kernels have no lines, and its user could do nothing with them.
  if (launching_line != nullptr && !record.event.kernel.empty() && record.event.place.file.empty())
    record.event.place = {launching_line->file, launching_line->line};
  if (finding.other) record.other = record_of(*finding.other);
  if (finding.allocation) record.allocation = record_of(*finding.allocation);
  return record;
}

check::Box box_of(const Region& region, const Extent& extent) {
  return {region.allocation,
          region.address,
          {extent.width, extent.height, extent.depth},
          region.row_pitch,
          region.slice_pitch};
}

class CheckingRunner : public Runner {
 public:
  CheckingRunner(Session& session, const gpu::Description& gpu, exec::Memory& memory)
      : Runner(session),
        memory_(memory),
        checker_(memory, gpu.unit.lockstep_lanes, [&session](const check::Finding& finding) {
          session.append(record_of(finding));
        }) {}

  Nanoseconds launch(const exec::Launch& launch, unsigned /*registers*/, const Occasion& occasion,
                     const Progress& progress) override {
    session().count_checked_launch();
    const auto blocks = static_cast<double>(launch.grid.count());
    const auto restore = [outer = launching_line](const PythonLine** line) { *line = outer; };
    const std::unique_ptr<const PythonLine*, decltype(restore)> in_use(&launching_line, restore);
    const exec::CallStack& calls = occasion.order->submitted_by;
    launching_line = calls.empty() ? nullptr : as_python_line(calls.back());
    checker_.launch(
        launch, *occasion.order, occasion.buffers,
        [&](uint64_t started) { progress(started / blocks); }, occasion.yield);
    return {};
  }

  Nanoseconds copy(const Copy& copy, const Occasion& occasion) override {
    Use source{box_of(copy.source, copy.extent), false, "copy's read", !copy.is_awaited,
               occasion.device};
    if (copy.staging) source.box = {};
    Nanoseconds duration;
    checker_.copy({box_of(copy.destination, copy.extent), true, "copy's write", !copy.is_awaited,
                   occasion.device},
                  source, *occasion.order, [&] { duration = Runner::copy(copy, occasion); });
    return duration;
  }

  Nanoseconds fill(const Fill& fill, const Occasion& occasion) override {
    const Use use{box_of(fill.destination, fill.extent), true, "fill", !fill.is_flag,
                  occasion.device};
    const check::WorkOrder& order = *occasion.order;
    Nanoseconds duration;
    checker_.access({&use, 1}, order, [&] {
      if (fill.is_flag && use.box.allocation && is_host_visible(use.box.allocation->kind)) {
        check::Precedence done = order.after;
        done.add(order.id);
        order.host->learn(done);
      }
      duration = Runner::fill(fill, occasion);
    });
    return duration;
  }

  Nanoseconds call_library(const LibraryCall& call, const Occasion& occasion) override {
    const check::WorkOrder& order = *occasion.order;
    std::vector<Use> uses;
    for (const auto& [region, extent, is_partly_read] : call.reads) {
      uses.push_back({box_of(region, extent), false, "read by " + call.name,
                      region.allocation != nullptr, occasion.device});
      if (call.computes && !is_partly_read)
        checker_.require_written(uses.back().box, call.name, order);
    }
    for (const auto& [region, extent, is_partly_read] : call.writes)
      uses.push_back({box_of(region, extent), true, "write by " + call.name,
                      region.allocation != nullptr, occasion.device});
    checker_.access(uses, order, [&] { checker_.perform(call.perform, call.name, order); });
    return {};
  }

  void hand_over(const Handover& handover, const Occasion& occasion) override {
    const check::Box box = box_of(handover.region, handover.extent);
    switch (handover.kind) {
      using enum Handover::Kind;
      case Allocated: return checker_.allocate(box, *occasion.order);
      case ValueSeen: return checker_.await_value(box, *occasion.order);
      case Mapped: return checker_.lend(box, handover.host_may_write, *occasion.order);
      case Unmapped: return checker_.take_back(box, handover.host_may_write, *occasion.order);
    }
  }

  void call_host(const check::WorkOrder& order, bool is_transparent,
                 const std::function<void()>& function) {
    const check::HostFunction running(order, is_transparent);
    function();
    std::vector<Use> uses;
    for (const auto [address, bytes] : running.stores()) {
      const exec::AllocationRef allocation = memory_.find_on_any_device(address);
      if (allocation)
        uses.push_back(
            {{allocation, address, {bytes, 1, 1}}, true, "host function's write", false});
    }
    checker_.access(uses, order, [] {});
  }

  void close_account() override { checker_.forget_findings(); }

  void finish() override { checker_.flush(); }

  void shut_down() override {
    // A forked child has a copy of the checker, whose findings are not its own.
    if (::getpid() != process_) return;
    session().settings().finds_leaks ? checker_.report_leaks() : checker_.flush();
  }

  bool report_bad_pointer(uint64_t address, const std::string& action,
                          const std::string& message) override {
    const exec::AllocationRef live = memory_.find_on_any_device(address);
    const exec::AllocationRef freed = live ? nullptr : memory_.find_freed(address);
    checker_.report({.kind = freed ? check::Kind::UseAfterFree : check::Kind::OutOfBounds,
                     .event = {{.host_calls = exec::current_call_stack()}, action},
                     .message = message,
                     .advice = freed ? "set a pointer to null once it has been freed"
                               : action.find("Free") != std::string::npos
                                   ? "free the very pointer that the allocation returned"
                                   : "check the pointer, the size in bytes and the direction",
                     .allocation = live ? live : freed});
    return true;
  }

 private:
  const exec::Memory& memory_;
  const pid_t process_ = ::getpid();
  check::Checker checker_;
};

}  // namespace

void check_host_function(Runner& runner, const check::WorkOrder& order, bool is_transparent,
                         const std::function<void()>& function) {
  dynamic_cast<CheckingRunner&>(runner).call_host(order, is_transparent, function);
}

std::unique_ptr<Runner> make_checking_runner(Session& session, const gpu::Description& gpu,
                                             exec::Memory& memory) {
  return std::make_unique<CheckingRunner>(session, gpu, memory);
}

}  // namespace warpglass::device
