#pragma once

#include <string_view>
#include <vector>

#include "gpu/description.h"

namespace warpglass::gpu {

/// What one block needs in order to be resident.
struct BlockNeeds {
  unsigned threads = 0;
  unsigned registers_per_thread = 0;
  Bytes shared;  ///< Static and dynamic together.
  /// Where shared memory is carved from the first cache: how much of it is wanted, in per cent.
  unsigned carve_out = 100;
};

enum class OccupancyLimiter { Waves, Blocks, Registers, Shared };

/// "waves", "blocks", "registers" or "shared".
std::string_view name_of(OccupancyLimiter limiter);

struct Occupancy {
  unsigned blocks_per_unit = 0;  ///< 0 if the block does not fit at all.
  unsigned waves_per_block = 0;
  unsigned waves_per_unit = 0;
  unsigned waves_per_scheduler = 0;  ///< On the fullest scheduler.
  double fraction = 0;               ///< Of the unit's wave slots.
  OccupancyLimiter limiter = OccupancyLimiter::Waves;
};

Occupancy occupancy(const Description& gpu, const BlockNeeds& block);

/// How many units each group has whose blocks can form a cluster. They add up to `gpu.units`.
std::vector<unsigned> unit_groups(const Description& gpu);

/// A unit holds fewer blocks that belong to clusters than blocks that stand alone.
unsigned clustered_blocks_per_unit(const Description& gpu, const BlockNeeds& block);

/// The clusters of this many blocks that the whole GPU holds at once.
unsigned clusters_that_fit(const Description& gpu, const BlockNeeds& block, unsigned cluster_size);

/// The waves that one scheduler holds if each thread has this many registers.
unsigned waves_that_fit(const Description& gpu, unsigned registers);

/// The shared memory that a block really takes: with the system's part, and rounded up.
Bytes shared_allocation(const Description& gpu, Bytes requested);

}  // namespace warpglass::gpu
