#pragma once

#include <array>
#include <vector>

#include "machine/program.h"
#include "timing/stall.h"

namespace warpglass::timing {

/// What happened at one machine operation. Counts are whole, so sums ignore the host's threads.
struct alignas(64) OperationCounts {
  std::array<int64_t, kStallKinds> cycles{};  ///< Those of kIssued also count its executions.
  int64_t shared_passes = 0;
  int64_t bank_conflicts = 0;
  int64_t sectors = 0;  ///< Of 32 bytes, asked of the first cache.
  int64_t bytes = 0;    ///< That its lanes used.

  int64_t executions() const { return cycles[static_cast<size_t>(Stall::Issued)]; }
};

/// How often up to 32 lanes went through a machine block, and how many they were in all.
struct BlockCounts {
  int64_t passes = 0;
  int64_t lanes = 0;
};

/// What the units that one host thread advanced have counted.
struct alignas(64) UnitCounts {
  std::vector<OperationCounts> operations;
  std::vector<BlockCounts> blocks;
  std::array<std::array<int64_t, kStallKinds>, kRoleNames.size()> role_cycles{};
  std::array<int64_t, gpu::kPipeKinds> flops{};
  int64_t instructions = 0;
  int64_t l1_hits = 0;  ///< In sectors.
  unsigned thread = 0;  ///< Its number.

  void add(const UnitCounts& other, double factor = 1);
};

/// How long a chip's resources were busy, summed over the units, in cycles.
struct UnitLoad {
  double l1 = 0;
  double shared = 0;
  double crossbar = 0;
  double texture = 0;
  double barrier = 0;
  double copy_engine = 0;
  double network = 0;  ///< Between units.
  double active = 0;   ///< With any block resident.
};

/// What the memory system has counted. Busy times are in cycles, as means over slices or channels.
struct MemoryCounts {
  double l2_sectors = 0;
  double l2_hits = 0;
  double cluster_sectors = 0;
  double cluster_hits = 0;
  double l3_sectors = 0;
  double l3_hits = 0;
  double dram_read_bytes = 0;
  double dram_write_bytes = 0;
  double rows_opened = 0;
  double l2_busy = 0;
  double atomic_busy = 0;  ///< Of the busiest slice.
  double dram_busy = 0;
  double host_bytes = 0;  ///< Of pinned memory, across the link.
  double host_busy = 0;

  void add(const MemoryCounts& other, double factor);
};

/// Everything measured of one launch. For a sampled one, `scale` turns `counts` into the whole's.
struct Measurement {
  double cycles = 0;  ///< Without the launch's fixed cost.
  Nanoseconds time;   ///< With it.
  Megahertz clock;    ///< Below the description's if the load lowered it.
  Joules energy;
  UnitCounts counts;
  UnitLoad load;
  MemoryCounts memory;
  double scale = 1;
  double timed_fraction = 1;
  double sampling_error = 0;
  std::vector<TimelineRun> timeline;
  std::vector<LineSample> samples;

  /// The sum of `term(operation, counts)` over the whole launch.
  template <class Term>
  double sum(const machine::Program& program, Term&& term) const {
    double total = 0;
    for (size_t index = 0; index < program.operations.size(); ++index)
      total += static_cast<double>(term(program.operations[index], counts.operations[index]));
    return total * scale;
  }
};

}  // namespace warpglass::timing
