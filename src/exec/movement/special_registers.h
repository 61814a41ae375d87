#pragma once

#include <optional>

#include "exec/launch.h"
#include "ptx/instruction.h"

namespace warpglass::exec::movement {

/// The value of a special register that depends on the lane alone.
std::optional<uint32_t> value_for_lane(ptx::Special special, unsigned lane);

/// The value of one that is the same throughout a launch.
std::optional<uint64_t> value_for_launch(const Launch& launch, ptx::Special special, size_t axis);

}  // namespace warpglass::exec::movement
