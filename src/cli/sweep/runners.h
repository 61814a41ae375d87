#pragma once

#include <functional>
#include <string>
#include <vector>

namespace warpglass::cli {

/// One command of a sweep. It leaves its result in a file, so nothing comes back from running it.
struct SweepTask {
  std::vector<std::string> words;
  std::string log;  ///< Takes its standard output and error.
};

/// Called now and then with the number of tasks that have ended.
using SweepProgress = std::function<void(size_t ended)>;

// Both return when every task has ended. After a signal they stop the tasks and throw Interrupted.

void run_here(const std::vector<SweepTask>& tasks, unsigned jobs, const SweepProgress& progress);

/// `folder` takes the job scripts; the cluster's nodes must see it.
void run_on_slurm(const std::vector<SweepTask>& tasks, const std::string& folder,
                  const std::vector<std::string>& sbatch_flags, const SweepProgress& progress);

/// Fails on a flag that would change which tasks run, or hide their ids.
void check_sbatch_flags(const std::vector<std::string>& flags);

}  // namespace warpglass::cli
