#pragma once

#include <functional>

namespace warpglass::native {

/// Runs jobs one after another on a thread of their own, the latest first. When the process exits,
/// the job in hand is finished, and the others are dropped.
void run_in_background(std::function<void()> job);

/// Runs a long part of a job, which an exit does not wait for. It must use nothing that `exit`
/// destroys. If the process is exiting when it ends, this never returns.
void without_delaying_exit(const std::function<void()>& work);

}  // namespace warpglass::native
