#pragma once

#include <deque>
#include <map>
#include <optional>

#include "exec/launch.h"
#include "timing/cluster_placer.h"
#include "timing/crossbar.h"
#include "timing/memory_system.h"
#include "timing/options.h"
#include "timing/unit.h"

namespace warpglass::timing {

class Chip;

/// Decides which blocks are timed, and in which order.
class BlockSource {
 public:
  virtual ~BlockSource() = default;
  /// The block to start at `moment`. After the first time that there is none, it is not asked
  /// again.
  virtual std::optional<uint64_t> next(const Chip& chip, Cycle moment) = 0;
  /// If set, only so many of the units take blocks from now on, at their share of the usual rate.
  virtual std::optional<unsigned> units_in_use() const = 0;
  virtual void on_finish(uint64_t block, int64_t instructions) = 0;
};

/// One launch on the whole GPU. Units advance side by side for a quantum that is too short for any
/// of them to hear from the memory system, which then serves their requests in order of time.
class Chip {
 public:
  Chip(const LaunchContext& context, const exec::Launch& launch, const gpu::BlockNeeds& needs,
       MemorySystem& memory, const Options& options);

  /// Runs until the source has no more blocks and the last has finished.
  Measurement run(BlockSource& source);

  /// Issued so far.
  int64_t instructions() const { return instructions_; }
  UnitCounts counts() const;
  uint64_t resident_blocks() const { return resident_blocks_; }
  const MemorySystem& memory() const { return memory_; }

 private:
  void dispatch(BlockSource& source, Cycle start, Cycle end);
  void dispatch_clusters(BlockSource& source, Cycle start, Cycle end);
  // These return how many requests have left.
  size_t advance_team(size_t team, Cycle answered_until, Cycle end, UnitCounts& counts);
  size_t advance_units(Cycle answered_until, Cycle end, uint64_t blocks_dispatched);
  void collect_vacancies(BlockSource& source);
  void vacate_cluster(const Unit::Vacancy& vacancy);
  Cycle next_event();

  const uint64_t total_blocks_;
  const gpu::Description& gpu_;
  MemorySystem& memory_;
  const Options& options_;
  gpu::Occupancy occupancy_;
  const unsigned cluster_size_;
  const uint64_t resident_blocks_;
  unsigned threads_;
  const uint32_t unit_count_;
  Crossbar crossbar_;
  std::pmr::deque<Unit> units_;
  /// The first unit of each run that one thread must advance, and then the end of the last.
  std::vector<uint32_t> team_starts_{0};
  std::optional<ClusterPlacer> placer_;  ///< Only for clusters of several blocks.
  std::map<uint64_t, std::vector<ClusterPlacer::Place>> ending_clusters_;  ///< Their free places.
  std::vector<UnitCounts> counts_;                                         ///< For each thread.
  std::deque<Unit::Vacancy> vacancies_;  ///< By when a block could start in them.
  Resource dispatcher_;
  bool has_more_blocks_ = true;
  uint64_t running_blocks_ = 0;
  uint64_t finished_blocks_ = 0;
  Cycle finished_at_ = 0;
  int64_t instructions_ = 0;
  int64_t recent_instructions_ = 0;  ///< In the last quantum.
};

}  // namespace warpglass::timing
