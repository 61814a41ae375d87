#pragma once

#include <memory>
#include <mutex>

#include "check/finding.h"
#include "check/precedence.h"
#include "exec/fault.h"

namespace warpglass::check {

/// A fault that ended a launch and has been passed on as a finding.
struct ReportedFault : exec::Fault {
  explicit ReportedFault(const exec::Fault& fault) : exec::Fault(fault) {}
};

/// A box of bytes in an allocation or, if that is null, in memory that only the host knows.
struct Box {
  exec::AllocationRef allocation;
  uint64_t address = 0;
  std::array<uint64_t, 3> extent{};  ///< Bytes, rows and slices.
  uint64_t row_pitch = 0;
  uint64_t slice_pitch = 0;
};

/// Checks all the work of one device. Any thread may call it, but for one launch at a time.
class Checker {
 public:
  /// `lockstep_lanes` is zero on a GPU whose threads never have to run in step.
  Checker(exec::Memory& memory, unsigned lockstep_lanes, Findings::Sink sink);
  ~Checker();

  /// Runs the launch. Faulty accesses are reported and left out, so that it goes on. `yield` is
  /// called now and then while it only loops, and another launch may be checked in that time.
  void launch(const exec::Launch& launch, const WorkOrder& order,
              std::function<void(uint64_t)> on_progress = {},
              const std::function<void()>& yield = {});

  /// These are told of work that the caller does. The boxes of a copy have the same extent.
  void copy(const Box& destination, const Box& source, const WorkOrder& order);
  void access(const Box& box, bool writes, const std::string& action, const WorkOrder& order);
  /// A library's function is about to compute a result from the box.
  void require_written(const Box& box, const std::string& function, const WorkOrder& order);

  /// Runs a library's work, and reports an operand that is not all in device memory.
  void perform(const std::function<void()>& work, const std::string& function,
               const WorkOrder& order);

  /// Reports a fault that the API found.
  void report(Finding finding);
  void report_leaks();
  /// Passes on the counts of repeats.
  void flush();

 private:
  struct State;

  std::mutex mutex_;
  std::unique_ptr<State> state_;
};

}  // namespace warpglass::check
