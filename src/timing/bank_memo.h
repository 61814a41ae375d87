#pragma once

#include <vector>

#include "timing/coalescer.h"

namespace warpglass::timing {

/// Remembers what each instruction's last access cost in the banks of shared memory. Its next one,
/// by any warp, nearly always has the same pattern at another place.
class BankMemo {
 public:
  /// As `Coalescer::shared_passes`. `site` tells instructions apart.
  BankPasses passes(const Coalescer& coalescer, size_t site, const Lanes& lanes, bool serialises);

 private:
  struct Entry {
    exec::PerLane<uint32_t> offsets{};
    exec::LaneMask mask = 0;
    uint16_t bytes = 0;
    bool serialises = false;
    BankPasses cost;
  };

  std::vector<Entry> entries_;
};

}  // namespace warpglass::timing
