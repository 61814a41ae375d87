#include "timing/bank_memo.h"

#include <utility>

#include "exec/movement/lane_loops.h"

namespace warpglass::timing {
namespace {

constexpr size_t kMostEntries = 2048;

/// Sets `offsets` to those of the lanes from the first one's element, and says if that changes any.
void take_offsets(const Lanes& lanes, exec::PerLane<uint32_t>& offsets, bool& differs) {
  const uint32_t element = std::max<uint32_t>(std::bit_ceil(lanes.bytes), sizeof(uint32_t));
  const uint32_t origin = lanes.addresses[exec::first_lane(lanes.mask)] & ~(element - 1);
  const exec::LaneMask mask = lanes.mask;
  uint32_t changes = 0;
#pragma GCC ivdep
  for (unsigned lane = 0; lane < exec::kWarpSize; ++lane) {
    const uint32_t offset = (static_cast<uint32_t>(lanes.addresses[lane]) - origin) &
                            exec::movement::lane_flag<uint32_t>(mask, lane);
    changes |= offsets[lane] ^ offset;
    offsets[lane] = offset;
  }
  differs = changes != 0;
}

}  // namespace

BankPasses BankMemo::passes(const Coalescer& coalescer, size_t site, const Lanes& lanes,
                            bool serialises) {
  static const auto take = exec::OnVectorPath<take_offsets>::choose();
  site %= kMostEntries;
  if (site >= entries_.size()) entries_.resize(site + 1);
  Entry& entry = entries_[site];
  bool differs = false;
  take(lanes, entry.offsets, differs);
  if (differs || entry.mask != lanes.mask || entry.bytes != lanes.bytes ||
      entry.serialises != serialises) {
    entry.mask = lanes.mask;
    entry.bytes = lanes.bytes;
    entry.serialises = serialises;
    entry.cost = coalescer.shared_passes(lanes, serialises);
  }
  return entry.cost;
}

}  // namespace warpglass::timing
