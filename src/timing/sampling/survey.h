#pragma once

#include <optional>
#include <vector>

#include "exec/launch.h"
#include "gpu/description.h"
#include "timing/sampling/effort.h"
#include "timing/sampling/steering.h"

namespace warpglass::timing {

/// A grid cut into runs of blocks. The first takes the remainder, so that the others are equal.
struct Slices {
  uint64_t total_blocks = 0;
  uint64_t blocks_each = 1;

  size_t count() const { return divide_rounding_up(total_blocks, blocks_each); }
  /// The first block of a slice, or with `count()` the end of the grid.
  uint64_t start_of(size_t slice) const {
    return slice == 0 ? 0 : total_blocks - (count() - slice) * blocks_each;
  }
  size_t holding(uint64_t block) const {
    return count() - 1 - (total_blocks - 1 - block) / blocks_each;
  }
};

/// The block that is chosen by lot from the `stride` that begin at `start`, or those before `end`.
uint64_t draw_block(uint64_t start, uint64_t stride, uint64_t end);

const Steering& steering_of(const exec::Kernel& kernel);

/// Finds the effort of each slice of a launch that is yet to run, and changes nothing. It executes
/// only the instructions that steer, and drops stores to global memory, so a kernel that steers by
/// its own stores may fault or never end; there is no answer then, nor for clusters. With a
/// `stride` it judges each slice by the blocks that `draw_block` gives.
std::optional<std::vector<Effort>> survey(const exec::Launch& launch, const gpu::Description& gpu,
                                          const Slices& slices, unsigned threads,
                                          uint64_t stride = 1);
/// The same from only some of the blocks, if those are even and no other can be much longer.
std::optional<std::vector<Effort>> survey_sparingly(const exec::Launch& launch,
                                                    const gpu::Description& gpu,
                                                    const Slices& slices, unsigned threads);

}  // namespace warpglass::timing
