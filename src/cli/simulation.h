#pragma once

#include <functional>

#include "cli/compile.h"
#include "cli/gpu_choice.h"
#include "cli/outputs.h"
#include "cli/process/supervisor.h"
#include "records/entry.h"

namespace warpglass::cli {

class Recording;

/// One run of a program on a simulated GPU: what `run`, `profile` and `check` have in common.
class Simulation {
 public:
  explicit Simulation(device::Mode mode) { settings.mode = mode; }

  /// Declares PROGRAM, --gpu, --set and every option of `declare_execution`.
  void declare(Options& options);
  /// The bounds, --threads, --engine, --nvcc-flags and --error-exitcode.
  void declare_execution(Options& options);
  /// Which launches are timed, and how.
  void declare_timing(Options& options);

  /// PROGRAM, which is compiled first if it is a source file. This can throw BuildStopped.
  Executable executable_for(const gpu::Description& description) const;

  /// Runs the program and fills in `run`. `take` gets what only one command records.
  void run(records::Run& run, const std::function<void(records::Entry&)>& take = {});

  /// Writes the outputs and returns the exit status, given whether the command has found fault with
  /// the program. If a signal ended the program, it throws Interrupted instead.
  int finish(const records::Run& run, bool has_objection = false) const;

  // Known after `run`.
  uint64_t launches_checked() const { return launches_checked_; }
  bool was_work_refused() const { return was_work_refused_; }

  GpuChoice gpu;
  device::Settings settings;
  Outputs outputs;
  std::vector<std::string> program;
  std::vector<std::string> nvcc_flags;
  Bounds bounds;

 private:
  void execute(records::Run& run, const std::function<void(records::Entry&)>& take);
  void read_excerpt(records::Run& run, const std::function<void(records::Entry&)>& take);
  void collect(Recording& recording, records::Run& run,
               const std::function<void(records::Entry&)>& take);

  bool reads_excerpt_ = false;
  Executable executable_;
  JobEnd end_;
  uint64_t launches_checked_ = 0;
  bool was_work_refused_ = false;
  bool has_lost_records_ = false;
};

/// What stopped a job, such as "interrupted"; empty if nothing did.
std::string cause_of_stop(const JobEnd& end);

}  // namespace warpglass::cli
