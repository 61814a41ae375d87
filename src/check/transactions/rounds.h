#pragma once

#include "check/launch_context.h"

// In most launches no block has anything to do with another, and there is nothing to find. So
// blocks are first checked side by side, each as a transaction, and committed in order, a round of
// them at a time. The first that aborts, and all after it, are left to be run in order.
//
// No block sees another's writes until they are committed, and none is committed that would have.
// So neither the results, the findings nor the history depend on the threads or on the rounds.

namespace warpglass::check {

/// Returns how many of the launch's first blocks it has committed.
uint64_t run_transactions(LaunchContext& context, const std::function<void(uint64_t)>& on_progress);

}  // namespace warpglass::check
