#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <span>

#include "check/box.h"
#include "check/finding.h"
#include "check/precedence.h"
#include "exec/fault.h"

namespace warpglass::check {

/// A fault that ended a launch and has been passed on as a finding.
struct ReportedFault : exec::Fault {
  explicit ReportedFault(const exec::Fault& fault) : exec::Fault(fault) {}
};

/// Checks all the work of one device. Any thread may call it, but for one launch at a time.
class Checker {
 public:
  /// `lockstep_lanes` is zero on a GPU whose threads never have to run in step. What memory
  /// holds already counts as written.
  Checker(exec::Memory& memory, unsigned lockstep_lanes, Findings::Sink sink);
  ~Checker();

  /// Runs the launch. Faulty accesses are reported and left out, so that it goes on. `yield` is
  /// called now and then while it only loops, and another launch may be checked in that time.
  void launch(const exec::Launch& launch, WorkOrder& order,
              std::span<const BufferArgument> arguments = {},
              const std::function<void(uint64_t)>& on_progress = {},
              const std::function<void()>& yield = {});

  /// One operand of work that the caller does.
  struct Use {
    Box box;
    bool writes = false;
    std::string action;
    /// False if the call that asked for the work is known to keep the host away from the box.
    bool may_meet_host = true;
    std::optional<unsigned> device;  ///< That does the work.
  };

  /// These check work, and have `perform` do it. The boxes of a copy have the same extent.
  void copy(const Use& destination, const Use& source, const WorkOrder& order,
            const std::function<void()>& perform);
  void access(std::span<const Use> uses, const WorkOrder& order,
              const std::function<void()>& perform);

  /// Nothing may use a stream-ordered allocation unless it follows this.
  void allocate(const Box& box, const WorkOrder& order);
  /// A stream has seen the value that it was waiting for.
  void await_value(const Box& word, WorkOrder& order);
  /// From the one to the other the host has the box, as it does when an OpenCL buffer is mapped.
  void lend(const Box& box, bool may_write, const WorkOrder& order);
  void take_back(const Box& box, bool may_write, const WorkOrder& order);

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
  /// Does so, and passes on as new whatever recurs later.
  void forget_findings();

 private:
  struct State;

  /// Lets work use the host's memory, and then gives it its claims there.
  void under_truce(std::span<const Use> uses, const WorkOrder& order,
                   const std::function<void()>& work);

  std::unique_lock<std::mutex> take_turn();

  std::mutex mutex_;
  /// For the mutex. A launch that loops lets them all go first, as it may be waiting for one.
  std::atomic<unsigned> waiting_ = 0;
  std::unique_ptr<State> state_;
};

}  // namespace warpglass::check
