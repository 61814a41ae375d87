#pragma once

#include "check/launch_context.h"

namespace warpglass::check {

/// Passes the events of one block to the checker of bounds, and those that pass it to all the rest.
std::unique_ptr<exec::Observer> make_block_observer(LaunchContext& context);

}  // namespace warpglass::check
