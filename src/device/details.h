#pragma once

#include "analysis/profile.h"
#include "device/module.h"
#include "records/launch.h"

namespace warpglass::device {

/// What the HTML report draws of one launch, and is too bulky to keep for all: its PTX with each
/// line's cost, one unit's waves cycle by cycle, and the occupancy that other resources would give.
records::Details details_of(const gpu::Description& gpu, const Function& function,
                            const gpu::BlockNeeds& block, const analysis::LaunchProfile& profile);

}  // namespace warpglass::device
