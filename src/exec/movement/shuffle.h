#pragma once

#include "exec/lanes.h"

namespace warpglass::exec::movement {

enum class ShuffleMode { Up, Down, Butterfly, Index };

struct ShuffleSource {
  int32_t lane;  ///< The reader itself, if the lane that it asked for is out of range.
  bool is_in_range;
};

constexpr ShuffleSource shuffle_source(ShuffleMode mode, int32_t lane, int32_t distance,
                                       int32_t control) {
  constexpr int32_t kLaneMask = kWarpSize - 1;
  distance &= kLaneMask;
  const int32_t segment = control >> 8 & kLaneMask;
  const int32_t bound = (lane & segment) | (control & kLaneMask & ~segment);
  int32_t source = (lane & segment) | (distance & ~segment);
  if (mode == ShuffleMode::Up) source = lane - distance;
  if (mode == ShuffleMode::Down) source = lane + distance;
  if (mode == ShuffleMode::Butterfly) source = lane ^ distance;
  const bool is_in_range = mode == ShuffleMode::Up ? source >= bound : source <= bound;
  return {is_in_range ? source : lane, is_in_range};
}

}  // namespace warpglass::exec::movement
