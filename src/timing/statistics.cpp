#include "timing/statistics.h"

#include <cmath>

namespace warpglass::timing {

void UnitCounts::add(const UnitCounts& other, double factor) {
  const auto part = [&](int64_t count) {
    return std::llround(static_cast<double>(count) * factor);
  };
  operations.resize(other.operations.size());
  for (size_t index = 0; index < operations.size(); ++index) {
    OperationCounts& sum = operations[index];
    const OperationCounts& more = other.operations[index];
    for (size_t stall = 0; stall < kStallKinds; ++stall)
      sum.cycles[stall] += part(more.cycles[stall]);
    sum.shared_passes += part(more.shared_passes);
    sum.bank_conflicts += part(more.bank_conflicts);
    sum.sectors += part(more.sectors);
    sum.bytes += part(more.bytes);
  }
  blocks.resize(other.blocks.size());
  for (size_t index = 0; index < blocks.size(); ++index) {
    blocks[index].passes += part(other.blocks[index].passes);
    blocks[index].lanes += part(other.blocks[index].lanes);
  }
  for (size_t pipe = 0; pipe < gpu::kPipeKinds; ++pipe) flops[pipe] += part(other.flops[pipe]);
  for (size_t role = 0; role < role_cycles.size(); ++role) {
    for (size_t stall = 0; stall < kStallKinds; ++stall)
      role_cycles[role][stall] += part(other.role_cycles[role][stall]);
  }
  instructions += part(other.instructions);
  l1_hits += part(other.l1_hits);
}

void MemoryCounts::add(const MemoryCounts& other, double factor) {
  using Counts = MemoryCounts;
  for (const auto field :
       {&Counts::l2_sectors, &Counts::l2_hits, &Counts::cluster_sectors, &Counts::cluster_hits,
        &Counts::l3_sectors, &Counts::l3_hits, &Counts::dram_read_bytes, &Counts::dram_write_bytes,
        &Counts::rows_opened, &Counts::l2_busy, &Counts::atomic_busy, &Counts::dram_busy,
        &Counts::host_bytes, &Counts::host_busy}) {
    this->*field += other.*field * factor;
  }
}

}  // namespace warpglass::timing
