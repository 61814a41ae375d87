#pragma once

#include <climits>
#include <vector>

namespace warpglass::timing {

/// Costs that a launch is timed without, to find what a change to its kernel would gain.
struct Relief {
  /// For each site: it accesses memory in the best way. Its banks do not conflict, its lanes take
  /// whole lines, and its atomics are combined within the block.
  std::vector<bool> ideal_sites;
  /// Lanes that run the same arithmetic are gathered into full warps.
  bool regroups_lanes = false;
  /// The other warps of each block take no time, as if they were on other units.
  unsigned timed_warps = UINT_MAX;
};

}  // namespace warpglass::timing
