#pragma once

#include <map>
#include <vector>

#include "timing/chip.h"
#include "timing/sampling/sample_plan.h"
#include "timing/sampling/survey.h"
#include "timing/sampling/thinning.h"

namespace warpglass::timing {

/// Hands out a launch's blocks in order and, if the launch turns out to be long, leaves gaps.
///
/// After a warm-up, which is timed as it really runs, a survey finds the effort of every block. The
/// blocks outside the gaps follow each other in one unbroken simulation, and the rates of the
/// windows on either side of a gap give the time of its blocks, which then run untimed. Where
/// gaps would save little, the rest of the launch may be thinned instead.
class Sampler final : public BlockSource {
 public:
  Sampler(const LaunchContext& context, const exec::Launch& launch, const Options& options);

  std::optional<uint64_t> next(const Chip& chip, Cycle moment) override;
  std::optional<unsigned> units_in_use() const override;
  void on_finish(uint64_t block, int64_t instructions) override;

  /// Adds the share of the blocks that were not timed to the measurement.
  void complete(Measurement& measurement) const;
  /// Runs those blocks.
  void run_gaps() const;

 private:
  /// The state of the chip as the first block of a slice starts.
  struct Mark {
    int64_t instructions = 0;
    Cycle moment = 0;
    MemoryCounts memory;
  };

  /// What one slice of a window takes.
  struct Rate {
    double instructions = 0;
    double cycles = 0;
    double noise = 0;  ///< The standard error of `cycles`, as a share, from how the slices differ.
    MemoryCounts memory;
  };

  bool has_steady_pace() const;
  bool is_warm(const Chip& chip, Cycle moment) const;
  void review(const Chip& chip, Cycle moment);
  std::optional<std::vector<Effort>> find_efforts();
  void start_slice(const Chip& chip, Cycle moment);
  Rate rate_of(const SliceRange& window) const;
  void complete_gaps(Measurement& measurement) const;
  void complete_thinning(Measurement& measurement) const;
  void weigh_late_counts(Measurement& measurement) const;

  const LaunchContext& context_;
  const exec::Launch& launch_;
  const Options& options_;
  int64_t window_instructions_;
  Slices slices_;
  std::vector<Cycle> early_starts_;  ///< Of each slice, until it is decided.
  bool is_decided_;
  double doubt_ = 0;  ///< An error that the plan knows nothing of.
  std::vector<Gap> gaps_;
  size_t next_gap_ = 0;
  std::optional<Thinning> thinning_;
  uint64_t first_thinned_ = 0;
  int64_t thinned_instructions_ = 0;
  std::optional<UnitCounts> early_counts_;  ///< A slice later, when the other units are done.
  uint64_t next_block_ = 0;
  uint64_t finished_ = 0;
  uint64_t last_finished_ = 0;
  int64_t finished_instructions_ = 0;
  std::vector<int64_t> instructions_;  ///< Of each slice, once there is a plan.
  std::map<size_t, Mark> marks_;       ///< By slice, for those timed since then.
};

}  // namespace warpglass::timing
