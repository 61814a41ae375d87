#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "analysis/library_work.h"
#include "check/precedence.h"
#include "device/session/session.h"
#include "device/transfer.h"
#include "exec/launch.h"
#include "gpu/description.h"

namespace warpglass::device {

class Function;
struct Marks;

/// When and where a piece of work runs.
struct Occasion {
  Nanoseconds start;  ///< On the simulated clock.
  Nanoseconds wait;   ///< For other ranks, before that.
  unsigned device = 0;
  uint64_t stream = 0;
  const Function* function = nullptr;  ///< If the work is a launch.
  double* engine_share = nullptr;      ///< Where work says so if it needs less than all of the GPU.
  check::WorkOrder* order = nullptr;   ///< Only under `check`.
  const Marks* marks = nullptr;        ///< Only under `profile`.
  std::span<const check::BufferArgument> buffers;
  /// If set, the launch may be waiting for other work. Calling this lets that work have a turn.
  std::function<void()> yield;
  /// Likewise, but other work may run for as long as the function that this is given does.
  std::function<void(const std::function<void()>&)> step_aside;
};

/// Work that a stand-in for a closed library, such as cuBLAS, does on the host.
struct LibraryCall {
  struct Operand {
    Region region;
    Extent extent;
    bool is_partly_read = false;  ///< Then some of it may be undefined.
  };

  std::string name;
  std::vector<Operand> reads;
  std::vector<Operand> writes;
  std::function<void()> perform;
  bool computes = true;  ///< False if it only copies, so that what it reads may be undefined.
  std::string shape;     ///< Its types and sizes, in words.
  std::vector<analysis::LibraryStep> steps;  ///< None if its time cannot be estimated.
  /// Set if it moves data between devices. It is zero for the half that only sends.
  std::optional<Nanoseconds> link_time;
  std::optional<unsigned> device;  ///< That is to run it, if not its stream's.
};

/// How a command carries out all devices' work. This class is `run`; `profile` and `check` extend
/// it. Each function does the work and returns the simulated time that it took. None is called
/// with the device's mutex. A derived runner gets one launch at a time, though a copy may overlap
/// it, and another launch may run while it yields.
class Runner {
 public:
  using Progress = std::function<void(double share_done)>;

  explicit Runner(Session& session) : session_(session) {}
  virtual ~Runner() = default;

  /// `registers` is for each thread, or 0 unless profiling. Throws what the executor throws.
  virtual Nanoseconds launch(const exec::Launch& launch, unsigned registers,
                             const Occasion& occasion, const Progress& progress);
  virtual Nanoseconds copy(const Copy& copy, const Occasion& occasion);
  virtual Nanoseconds fill(const Fill& fill, const Occasion& occasion);
  virtual Nanoseconds call_library(const LibraryCall& call, const Occasion& occasion);
  virtual void hand_over(const Handover& /*handover*/, const Occasion& /*occasion*/) {}
  /// Records what it has held back, and will report again what it has reported before.
  virtual void close_account() {}
  /// The process is about to exit, and all its work is done.
  virtual void finish();
  /// The program's exit handlers and destructors have run too.
  virtual void shut_down() {}

  /// Under `check`, makes a finding of an API call that was given a bad pointer, and returns true.
  virtual bool report_bad_pointer(uint64_t address, const std::string& action,
                                  const std::string& message);

 protected:
  Session& session() const { return session_; }

 private:
  Session& session_;
  std::atomic<double> host_nanoseconds_ = 0;  ///< Spent in untimed launches.
};

std::unique_ptr<Runner> make_profiler(Session& session, const gpu::Description& gpu,
                                      unsigned threads);

std::unique_ptr<Runner> make_checking_runner(Session& session, const gpu::Description& gpu,
                                             exec::Memory& memory);

}  // namespace warpglass::device
