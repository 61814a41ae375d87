#include "gpu/occupancy.h"

#include <algorithm>
#include <bit>
#include <iterator>
#include <limits>
#include <numeric>
#include <sstream>

namespace warpglass::gpu {
namespace {

constexpr uint64_t kUnlimited = std::numeric_limits<unsigned>::max();

uint64_t waves_that_registers_allow(const Description& gpu, unsigned registers) {
  if (registers > gpu.limits.registers_per_thread) return 0;
  const Unit& unit = gpu.unit;
  const uint64_t given =
      round_up(std::max({registers, unit.min_registers, 1U}), unit.register_granule);
  return unit.register_file.count() / (given * unit.wave_width * sizeof(uint32_t));
}

/// The sizes to choose from are powers of two up to two steps, and then whole steps below the most.
Bytes shared_capacity(const SharedMemory& shared, unsigned carve_out, Bytes block) {
  if (!shared.carved_from_l1) return shared.size;
  const Bytes wanted = std::max({shared.size * carve_out / 100, block, shared.least_carve_out});
  const uint64_t step = shared.carve_step.count();
  if (wanted.count() <= 2 * step)
    return std::min(Bytes(std::bit_ceil(std::max(wanted.count(), step / 4))), shared.size);
  Bytes size = shared.size;
  while (size >= std::max(wanted, Bytes(3 * step)) + Bytes(step)) size -= Bytes(step);
  return size;
}

}  // namespace

std::string_view name_of(OccupancyLimiter limiter) {
  constexpr std::array<std::string_view, 4> kNames = {"waves", "blocks", "registers", "shared"};
  return kNames[static_cast<size_t>(limiter)];
}

unsigned waves_that_fit(const Description& gpu, unsigned registers) {
  return std::min<uint64_t>(waves_that_registers_allow(gpu, registers),
                            gpu.unit.waves_per_scheduler);
}

Bytes shared_allocation(const Description& gpu, Bytes requested) {
  const Bytes total = requested + gpu.shared.reserved_per_block;
  return Bytes(round_up(total.count(), gpu.shared.granule.count()));
}

std::vector<unsigned> unit_groups(const Description& gpu) {
  std::istringstream text(gpu.unit_network.groups);
  std::vector<unsigned> groups(std::istream_iterator<unsigned>(text), {});
  std::erase(groups, 0U);
  if (std::reduce(groups.begin(), groups.end(), uint64_t{0}) == gpu.units) return groups;
  // For another number of units, the groups are made as even as they can be.
  const unsigned count = std::max(gpu.units / std::max(gpu.limits.cluster_blocks_optin, 16U), 1U);
  groups.assign(count, gpu.units / count);
  for (unsigned extra = 0; extra < gpu.units % count; ++extra) ++groups[extra];
  return groups;
}

unsigned clustered_blocks_per_unit(const Description& gpu, const BlockNeeds& block) {
  return std::min(occupancy(gpu, block).blocks_per_unit, gpu.limits.clustered_blocks_per_unit);
}

unsigned clusters_that_fit(const Description& gpu, const BlockNeeds& block, unsigned cluster_size) {
  const unsigned each = clustered_blocks_per_unit(gpu, block);
  unsigned clusters = 0;
  // The blocks of a cluster run on different units.
  for (const unsigned units : unit_groups(gpu))
    clusters += units < cluster_size ? 0 : units * each / cluster_size;
  return clusters;
}

Occupancy occupancy(const Description& gpu, const BlockNeeds& block) {
  const unsigned partitions = gpu.partitions_per_unit();
  const uint64_t schedulers = gpu.unit.schedulers / partitions;
  const uint64_t waves = divide_rounding_up(std::max(block.threads, 1U), gpu.unit.wave_width);
  const uint64_t shared = shared_allocation(gpu, block.shared).count();
  const Bytes capacity = shared_capacity(gpu.shared, block.carve_out, Bytes(shared));

  // Blocks in one partition, by each limit in the order of OccupancyLimiter.
  std::array<uint64_t, 4> allowed = {
      schedulers * gpu.unit.waves_per_scheduler / waves,
      divide_rounding_up(gpu.unit.blocks, partitions),
      schedulers * waves_that_registers_allow(gpu, block.registers_per_thread) / waves,
      shared == 0 ? kUnlimited : capacity.count() / partitions / shared};
  if (block.threads > gpu.limits.threads_per_block) allowed.front() = 0;
  if (block.shared > gpu.limits.shared_per_block_optin) allowed.back() = 0;
  const auto* least = std::ranges::min_element(allowed);

  Occupancy result;
  result.blocks_per_unit = *least * partitions;
  result.waves_per_block = waves;
  result.waves_per_unit = result.blocks_per_unit * waves;
  result.waves_per_scheduler = divide_rounding_up(result.waves_per_unit, gpu.unit.schedulers);
  result.fraction = static_cast<double>(result.waves_per_unit) / gpu.waves_per_unit();
  result.limiter = static_cast<OccupancyLimiter>(least - allowed.begin());
  return result;
}

}  // namespace warpglass::gpu
