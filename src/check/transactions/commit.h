#pragma once

#include <span>

#include "check/launch_context.h"
#include "check/transactions/log.h"

namespace warpglass::check {

/// Puts logs into the history and into memory, block after block, up to the block `end` or the
/// first that may race with earlier work. Returns the one that it stopped at.
BlockSerial commit(LaunchContext& context, std::span<Log> logs, BlockSerial end);

}  // namespace warpglass::check
