#pragma once

#include "check/races/timeline.h"

namespace warpglass::check {

/// As a launch first meets a line of global memory: drops the records that no longer matter, and
/// makes dormant those that the launch follows.
void start_launch_epoch(Line& line, const LaunchOrder& launch, const Sites& sites);

}  // namespace warpglass::check
