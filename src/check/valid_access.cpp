#include "check/valid_access.h"

#include <bit>

namespace warpglass::check {
namespace {

using exec::kWarpSize;

bool is_regular(uint64_t address, uint64_t stride, uint32_t bytes) {
  return stride == 0 || (stride <= kLineBytes && (stride & (stride - 1)) == 0 &&
                         (address & (stride - 1)) + bytes <= stride);
}

}  // namespace

Runs::Runs(const exec::Access& access) {
  const uint64_t* const addresses = access.addresses.data();
  const auto add = [&](unsigned first, unsigned count, uint64_t stride) {
    runs_[count_++] = {addresses[first], static_cast<uint32_t>(stride),
                       static_cast<uint32_t>(stride * (count - 1) + access.bytes),
                       exec::kAllLanes >> (kWarpSize - count) << first};
  };
  if (access.lanes == exec::kAllLanes) {
    const uint64_t stride = addresses[1] - addresses[0];
    uint64_t strays = 0;
    // From the middle both ways, so that the loop is a whole number of vectors long.
    for (unsigned lane = 0; lane < kWarpSize / 2; ++lane) {
      strays |= (addresses[lane + 1] - addresses[lane] - stride) |
                (addresses[lane + kWarpSize / 2] - addresses[lane + kWarpSize / 2 - 1] - stride);
    }
    if (strays == 0 && is_regular(addresses[0], stride, access.bytes)) {
      add(0, kWarpSize, stride);
      return;
    }
  }
  for (exec::LaneMask rest = access.lanes; rest != 0; rest &= ~runs_[count_ - 1].lanes) {
    const unsigned first = exec::first_lane(rest);
    const unsigned end = first + std::countr_one(rest >> first);
    const uint64_t stride = first + 1 < end ? addresses[first + 1] - addresses[first] : 0;
    unsigned next = first + 1;
    if (is_regular(addresses[first], stride, access.bytes)) {
      while (next < end && addresses[next] - addresses[next - 1] == stride) ++next;
    }
    add(first, next - first, next - first > 1 ? stride : 0);
  }
}

}  // namespace warpglass::check
