#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace warpglass::exec {

/// Programs always see warps of 32; a GPU with another wave width regroups them for timing.
inline constexpr unsigned kWarpSize = 32;

/// So many neighbouring warps issue a `wgmma` together.
inline constexpr unsigned kWarpgroupWarps = 4;

using LaneMask = uint32_t;
inline constexpr LaneMask kAllLanes = ~LaneMask{0};

template <class T>
using PerLane = std::array<T, kWarpSize>;

constexpr LaneMask lane_bit(unsigned lane) { return LaneMask{1} << lane; }
constexpr bool has_lane(LaneMask lanes, unsigned lane) { return (lanes >> lane & 1) != 0; }
constexpr unsigned first_lane(LaneMask lanes) { return std::countr_zero(lanes); }

/// `for (unsigned lane : each_lane(mask))` visits the lanes of a mask in ascending order.
class LaneRange {
 public:
  constexpr explicit LaneRange(LaneMask lanes) : rest_(lanes) {}
  constexpr LaneRange begin() const { return *this; }
  constexpr LaneRange end() const { return LaneRange(0); }
  constexpr unsigned operator*() const { return first_lane(rest_); }
  constexpr void operator++() { rest_ &= rest_ - 1; }
  constexpr bool operator==(const LaneRange&) const = default;

 private:
  LaneMask rest_;
};

constexpr LaneRange each_lane(LaneMask lanes) { return LaneRange(lanes); }

}  // namespace warpglass::exec
