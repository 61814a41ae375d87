// Runs a sweep on this machine.

#include <list>

#include "cli/process/descendants.h"
#include "cli/process/supervisor.h"
#include "cli/sweep/runners.h"

namespace warpglass::cli {

void run_here(const std::vector<SweepTask>& tasks, unsigned jobs, const SweepProgress& progress) {
  const HeldSignals signals;
  std::list<KeptProgram> running;
  for (size_t next = 0; next < tasks.size() || !running.empty();) {
    for (; next < tasks.size() && running.size() < jobs; ++next) {
      running.push_back(
          start({.words = tasks[next].words, .output_file = tasks[next].log, .without_input = true},
                signals));
    }
    if (const int signal = signals.poll_for_ending()) {
      for (const KeptProgram& task : running) task.kill();
      kill_descendants();
      throw Interrupted{signal};
    }
    running.remove_if([](KeptProgram& task) { return task.poll().has_value(); });
    progress(next - running.size());
  }
}

}  // namespace warpglass::cli
