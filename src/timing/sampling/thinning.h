#pragma once

#include <optional>
#include <span>

#include "timing/sampling/survey.h"

namespace warpglass::timing {

/// Units that hardly touch memory do not feel each other. So a few of them, with as large a share
/// of the blocks, take as long as the whole chip, however uneven the blocks are.
struct Thinning {
  uint64_t stride = 1;  ///< One block is timed in this many.
  unsigned units = 0;
  double work_factor = 1;  ///< The work of all the blocks, over that of those.
  double error = 0;
};

/// For the slices from `first` on, if it would be true to the launch.
std::optional<Thinning> plan_thinning(const exec::Launch& launch, const gpu::Description& gpu,
                                      const Slices& slices, std::span<const Effort> efforts,
                                      size_t first, unsigned threads);

}  // namespace warpglass::timing
