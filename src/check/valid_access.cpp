#include "check/valid_access.h"

#include <algorithm>
#include <bit>

#include "exec/vector_path.h"

namespace warpglass::check {
namespace {

using exec::kWarpSize;

bool is_regular(uint64_t address, uint64_t stride, uint32_t bytes) {
  return stride == 0 || (stride <= kLineBytes && (stride & (stride - 1)) == 0 &&
                         (address & (stride - 1)) + bytes <= stride);
}

/// A bit for each lane from the third on that is as far from the one before as that is from its
/// own.
void find_steady_lanes(const uint64_t* addresses, exec::LaneMask& lanes) {
  uint64_t steady = 0;
  const auto look_at = [&](uint64_t first) {
    for (uint64_t lane = first; lane < first + kWarpSize / 2; ++lane) {
      steady |= uint64_t{addresses[lane] + addresses[lane - 2] == 2 * addresses[lane - 1]} << lane;
    }
  };
  // The halves overlap, so that each loop is a whole number of vectors long.
  look_at(2);
  look_at(kWarpSize / 2);
  lanes = static_cast<exec::LaneMask>(steady);
}

}  // namespace

Runs::Runs(const exec::Access& access) {
  const uint64_t* const addresses = access.addresses.data();
  const auto add = [&](unsigned first, unsigned count, uint64_t stride) {
    runs_[count_++] = {addresses[first], static_cast<uint32_t>(stride),
                       static_cast<uint32_t>(stride * (count - 1) + access.bytes),
                       exec::kAllLanes >> (kWarpSize - count) << first};
  };
  if (access.stride && access.lanes == exec::kAllLanes &&
      is_regular(addresses[0], *access.stride, access.bytes)) {
    add(0, kWarpSize, *access.stride);
    return;
  }
  static const auto find = exec::OnVectorPath<find_steady_lanes>::choose();
  exec::LaneMask steady = 0;
  find(addresses, steady);
  for (exec::LaneMask rest = access.lanes; rest != 0; rest &= ~runs_[count_ - 1].lanes) {
    const unsigned first = exec::first_lane(rest);
    const unsigned most = std::countr_one(rest >> first);
    const uint64_t stride = most > 1 ? addresses[first + 1] - addresses[first] : 0;
    if (most > 1 && is_regular(addresses[first], stride, access.bytes)) {
      add(first, std::min<unsigned>(most, 2 + std::countr_one(uint64_t{steady} >> (first + 2))),
          stride);
    } else {
      add(first, 1, 0);
    }
  }
}

}  // namespace warpglass::check
