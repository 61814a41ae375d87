#pragma once

#include <string>
#include <vector>

#include "gpu/load.h"
#include "tests/lab/memory.h"

namespace warpglass {

inline gpu::Description described(const std::string& name,
                                  const std::vector<std::string>& settings = {}) {
  return gpu::load(name, settings);
}

inline double stalled(const analysis::LaunchProfile& profile, timing::Stall stall) {
  return profile.stalls[static_cast<size_t>(stall)];
}

}  // namespace warpglass

/// Expects a figure within a share of another.
#define EXPECT_WITHIN(value, wanted, share) EXPECT_NEAR(value, wanted, (wanted) * (share))
