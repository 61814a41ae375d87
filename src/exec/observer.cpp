#include "exec/observer.h"

namespace warpglass::exec {

bool Observer::on_range_access(Warp& warp, const Op& op, const RangeAccess& access) {
  constexpr uint32_t kLaneBytes = 16;
  bool is_allowed = true;
  for (const Range& range : access.ranges) {
    for (uint64_t done = 0; done < range.bytes;) {
      PerLane<uint64_t> addresses{};
      LaneMask lanes = 0;
      for (unsigned lane = 0; lane < kWarpSize && done < range.bytes; ++lane, done += kLaneBytes) {
        lanes |= lane_bit(lane);
        addresses[lane] = range.address + done;
      }
      const Access part{access.space, access.kind, kLaneBytes, lanes, addresses, access.owner};
      is_allowed &= on_access(warp, op, part) == lanes;
    }
  }
  return is_allowed;
}

}  // namespace warpglass::exec
