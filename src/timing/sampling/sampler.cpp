#include "timing/sampling/sampler.h"

#include <cmath>
#include <numeric>
#include <utility>

#include "native/native.h"

namespace warpglass::timing {
namespace {

/// A warm-up, and then each window, take at least this part of a long launch.
constexpr int64_t kWindowsInLongLaunch = 8;
/// Uneven blocks may hide a long launch behind a light start, so this part is worth a survey.
constexpr int64_t kPartWorthASurvey = 4;
constexpr uint64_t kFillingsToDriftApart = 16;
/// The drift may take up to twice as long: until two runs of so many slices take nearly as long.
constexpr size_t kSlicesInPace = 4;
constexpr double kSteadyPace = 0.015;
/// A warm-up waits no longer than so many windows for the caches, and for that drift.
constexpr int64_t kMostWindowsToSettle = 4;
constexpr int64_t kMostWindowsToDrift = 8;
/// The rate of a shorter window depends on where DRAM's refreshes and bursts of blocks fall.
constexpr double kLeastWindowCycles = 10'000;
/// Thinning is tried if gaps leave more than this share of the rest to be timed.
constexpr double kMostTimedWithGaps = 0.35;
constexpr double kLeastLateShare = 1e-3;
constexpr uint64_t kMostSlices = 1 << 14;

/// What timing a window instead of a gap adds, even if all blocks are alike.
constexpr double kWindowError = 0.03;
/// The same again if the caches fill only after the window.
constexpr double kEmptyCacheError = 0.025;
/// Blocks from either side of a gap meet, which costs or saves up to this much of a slice's time.
constexpr double kSeamSlices = 0.25;
/// If nothing is known of the blocks in a gap.
constexpr double kBlindError = 0.05;

/// How many times the traffic to DRAM would have filled the caches.
double cache_fillings(const MemoryCounts& memory, const gpu::Description& gpu) {
  return (memory.dram_read_bytes + memory.dram_write_bytes) /
         std::max(static_cast<double>((gpu.l2.size + gpu.l3.size).count()), 1.0);
}

}  // namespace

Sampler::Sampler(const LaunchContext& context, const exec::Launch& launch, const Options& options)
    : context_(context),
      launch_(launch),
      options_(options),
      window_instructions_(options.long_launch / kWindowsInLongLaunch),
      slices_{launch.grid.count()},
      is_decided_(!options.sample || launch.cooperative) {}

std::optional<uint64_t> Sampler::next(const Chip& chip, Cycle moment) {
  const uint64_t total = slices_.total_blocks;
  if (!is_decided_) {
    // Slices are whole fillings of the chip, so that the last, partial one is the launch's own.
    const uint64_t resident = chip.resident_blocks();
    slices_.blocks_each = resident * divide_rounding_up(total, resident * kMostSlices);
  }
  if ((total - next_block_) % slices_.blocks_each == 0) {
    if (!is_decided_) early_starts_.push_back(moment);
    if (!is_decided_ && finished_ != 0 && next_block_ != total) review(chip, moment);
    if (!gaps_.empty()) start_slice(chip, moment);
  }
  if (next_block_ == total) return std::nullopt;
  if (!thinning_) return next_block_++;
  if (next_block_ == first_thinned_ + slices_.blocks_each) early_counts_ = chip.counts();
  const uint64_t start = std::exchange(next_block_, next_block_ + thinning_->stride);
  return draw_block(start, thinning_->stride, total);
}

std::optional<unsigned> Sampler::units_in_use() const {
  return thinning_ ? std::optional(thinning_->units) : std::nullopt;
}

void Sampler::start_slice(const Chip& chip, Cycle moment) {
  const size_t slice = slices_.count() - (slices_.total_blocks - next_block_) / slices_.blocks_each;
  marks_[slice] = {chip.instructions(), moment, chip.memory().counts()};
  if (next_gap_ < gaps_.size() && gaps_[next_gap_].slices.begin == slice)
    next_block_ = slices_.start_of(gaps_[next_gap_++].slices.end);
}

bool Sampler::has_steady_pace() const {
  if (early_starts_.size() <= 2 * kSlicesInPace) return false;
  const auto pace = [&](size_t slices_ago) {
    const auto last = early_starts_.rbegin() + static_cast<ptrdiff_t>(slices_ago);
    return static_cast<double>(*last - last[kSlicesInPace]);
  };
  return std::abs(pace(0) - pace(kSlicesInPace)) <= kSteadyPace * pace(0);
}

/// A launch that streams through memory is warm once it has filled the caches, and one of many
/// fillings once its blocks, which start in step, have drifted apart.
bool Sampler::is_warm(const Chip& chip, Cycle moment) const {
  if (chip.instructions() < window_instructions_) return false;
  const MemoryCounts memory = chip.memory().counts();
  const bool streams =
      std::max(memory.dram_busy, memory.l2_busy) > 0.5 * static_cast<double>(moment);
  const bool has_settled = !streams || cache_fillings(memory, context_.gpu) > 1;
  const uint64_t drift_blocks = kFillingsToDriftApart * chip.resident_blocks();
  const bool has_drifted = (next_block_ >= drift_blocks && has_steady_pace()) ||
                           next_block_ >= 2 * drift_blocks ||
                           slices_.total_blocks < 4 * drift_blocks;
  const int64_t windows = chip.instructions() / std::max<int64_t>(window_instructions_, 1);
  return (has_settled || windows >= kMostWindowsToSettle) &&
         (has_drifted || windows >= kMostWindowsToDrift);
}

std::optional<std::vector<Effort>> Sampler::find_efforts() {
  // A survey makes no atomics, so it cannot tell how long the loops are that follow them.
  const Steering& steering = steering_of(*launch_.kernel);
  const bool polls = context_.program.polls;
  if (steering.retries_atomics || (steering.loops_follow_atomics && !polls)) return std::nullopt;
  auto efforts = survey_sparingly(launch_, context_.gpu, slices_, options_.threads);
  const bool has_even_clusters =
      launch_.cluster.count() > 1 && !steering.follows_data && !steering.has_uneven_loops;
  if (!polls && !has_even_clusters) return efforts;
  // Blocks that wait for each other cannot be surveyed one by one, and are taken to be alike.
  doubt_ = kBlindError;
  Effort each;
  each[Effort::Instructions] = 1;
  return efforts.value_or(std::vector(slices_.count(), each));
}

void Sampler::review(const Chip& chip, Cycle moment) {
  if (next_block_ < chip.resident_blocks() || !is_warm(chip, moment)) return;
  const auto total = static_cast<double>(slices_.total_blocks);
  const auto long_launch = static_cast<double>(options_.long_launch);
  const double each = static_cast<double>(finished_instructions_) / static_cast<double>(finished_);
  const bool seems_long = each * total >= long_launch;
  const bool may_be_long = 2 * next_block_ < slices_.total_blocks &&
                           chip.instructions() * kPartWorthASurvey >= options_.long_launch &&
                           steering_of(*launch_.kernel).has_uneven_loops;
  if (!seems_long && !may_be_long) return;  // Later blocks may yet show that it is.

  is_decided_ = true;
  const size_t first = slices_.holding(next_block_);
  constexpr size_t kLeastSlicesLeft = 4;
  if (first + kLeastSlicesLeft > slices_.count()) return;
  const std::optional<std::vector<Effort>> efforts = find_efforts();
  if (!efforts) return;
  const auto effort_before = [&](size_t end) {
    Effort sum;
    for (const Effort& effort : std::span(*efforts).first(end)) sum.add(effort);
    return sum[Effort::Instructions];
  };
  const double effort_of_instruction =
      effort_before(first) / (each * static_cast<double>(next_block_));
  if (!seems_long && effort_before(slices_.count()) < long_launch * effort_of_instruction) return;

  const double window = std::max(
      static_cast<double>(window_instructions_),
      kLeastWindowCycles * static_cast<double>(chip.instructions()) / static_cast<double>(moment));
  gaps_ = plan_gaps(*efforts, {.first = first,
                               .least_window = window * effort_of_instruction,
                               .resident_blocks = chip.resident_blocks(),
                               .may_jump = !context_.program.polls});
  instructions_.resize(slices_.count());

  const double rest = effort_before(slices_.count()) - effort_before(first);
  double timed = rest;
  for (const Gap& gap : gaps_)
    timed -= effort_before(gap.slices.end) - effort_before(gap.slices.begin);
  // Fewer blocks at once would change what they find when they look at each other's work.
  if (timed < kMostTimedWithGaps * rest || doubt_ != 0 || context_.program.depends_on_order ||
      context_.program.reads_clock)
    return;
  thinning_ = plan_thinning(launch_, context_.gpu, slices_, *efforts, first, options_.threads);
  if (!thinning_) return;
  gaps_.clear();
  first_thinned_ = next_block_;
  marks_[first] = {chip.instructions(), moment, chip.memory().counts()};
}

void Sampler::on_finish(uint64_t block, int64_t instructions) {
  ++finished_;
  last_finished_ = block;
  finished_instructions_ += instructions;
  if (thinning_ && block >= first_thinned_) thinned_instructions_ += instructions;
  if (!gaps_.empty()) instructions_[slices_.holding(block)] += instructions;
}

Sampler::Rate Sampler::rate_of(const SliceRange& window) const {
  const Mark& first = marks_.at(window.begin);
  const Mark& last = marks_.at(window.end);
  const auto own = std::span(instructions_).subspan(window.begin, window.size());
  Rate rate{static_cast<double>(std::reduce(own.begin(), own.end())) /
            static_cast<double>(own.size())};
  // By instructions, not by blocks: those start in bursts at first, which then drift apart.
  const double share = rate.instructions /
                       std::max(static_cast<double>(last.instructions - first.instructions), 1.0);
  rate.cycles = static_cast<double>(last.moment - first.moment) * share;
  rate.memory.add(last.memory, share);
  rate.memory.add(first.memory, -share);
  // Nothing waits for stores and reductions, so their queue may have grown through the window.
  rate.cycles = std::max({rate.cycles, rate.memory.atomic_busy, rate.memory.host_busy});

  double squares = 0;
  const auto elapsed = static_cast<double>(last.moment - first.moment);
  for (size_t slice = window.begin; slice < window.end; ++slice) {
    const Mark& start = marks_.at(slice);
    const Mark& end = marks_.at(slice + 1);
    const double expected = static_cast<double>(end.instructions - start.instructions) * elapsed *
                            share / std::max(rate.instructions, 1.0);
    squares += std::pow(static_cast<double>(end.moment - start.moment) - expected, 2);
  }
  rate.noise = std::sqrt(squares) / std::max(elapsed, 1.0);
  return rate;
}

void Sampler::complete(Measurement& measurement) const {
  if (thinning_) complete_thinning(measurement);
  if (!gaps_.empty()) complete_gaps(measurement);
  measurement.timed_fraction =
      thinning_ || !gaps_.empty()
          ? static_cast<double>(finished_) / static_cast<double>(slices_.total_blocks)
          : 1;
}

void Sampler::complete_thinning(Measurement& measurement) const {
  const Mark& start = marks_.begin()->second;
  const double factor = thinning_->work_factor;
  const auto own = static_cast<double>(thinned_instructions_);
  // The units first finish the blocks that they hold, which are as the whole chip's would be.
  const auto held =
      static_cast<double>(finished_instructions_ - thinned_instructions_ - start.instructions);
  const double cycles = (measurement.cycles - static_cast<double>(start.moment)) * own /
                        std::max(own + held * thinning_->units / context_.gpu.units, 1.0);
  measurement.cycles += cycles * (factor * thinning_->units / context_.gpu.units - 1);
  measurement.sampling_error = thinning_->error * cycles / measurement.cycles;
  measurement.scale = 1 + own * (factor - 1) / static_cast<double>(finished_instructions_);
  if (early_counts_) weigh_late_counts(measurement);
  const double more_traffic = own * (factor - 1) / std::max(own + held, 1.0);
  measurement.memory.add(MemoryCounts(measurement.memory), more_traffic);
  measurement.memory.add(start.memory, -more_traffic);
}

/// The untimed blocks are like the late ones, whose mix of instructions may be another.
void Sampler::weigh_late_counts(Measurement& measurement) const {
  const auto weighed = [&](double early_share) {
    const double more = (measurement.scale - 1) / std::max(1 - early_share, kLeastLateShare);
    UnitCounts counts;
    counts.add(measurement.counts, (1 + more) / measurement.scale);
    counts.add(*early_counts_, -more / measurement.scale);
    return counts;
  };
  const auto executed = [&](const UnitCounts& counts) {
    double total = 1;
    for (size_t id = 0; id < counts.blocks.size(); ++id)
      total +=
          static_cast<double>(counts.blocks[id].passes) * context_.program.blocks[id].once.size();
    return total;
  };
  // Visits and arithmetic are counted as they are executed, which is before they are timed.
  UnitCounts as_executed = weighed(executed(*early_counts_) / executed(measurement.counts));
  measurement.counts = weighed(static_cast<double>(early_counts_->instructions) /
                               static_cast<double>(finished_instructions_));
  measurement.counts.blocks = std::move(as_executed.blocks);
  measurement.counts.flops = as_executed.flops;
}

void Sampler::complete_gaps(Measurement& measurement) const {
  double instructions = 0;
  double cycles = 0;
  double doubtful_cycles = 0;
  for (const Gap& gap : gaps_) {
    const Rate before = rate_of(gap.before.window);
    const Rate after = rate_of(gap.after.window);
    double own_cycles = 0;
    for (const auto& [rate, slices] :
         {std::pair(before, gap.before.slices), std::pair(after, gap.after.slices)}) {
      instructions += rate.instructions * slices;
      own_cycles += rate.cycles * slices;
      measurement.memory.add(rate.memory, slices);
    }
    // Where the windows' rates differ, the change may have come anywhere between them.
    const double change =
        std::abs(before.cycles * after.instructions - after.cycles * before.instructions) /
        std::max(before.cycles * after.instructions + after.cycles * before.instructions, 1.0);
    cycles += own_cycles;
    const bool was_empty =
        cache_fillings(marks_.at(gap.before.window.begin).memory, context_.gpu) < 1 &&
        cache_fillings(measurement.memory, context_.gpu) > 1;
    const double error = std::hypot(kWindowError, gap.misfit, change) +
                         std::max(before.noise, after.noise) / 2 +
                         (was_empty ? kEmptyCacheError : 0) + doubt_;
    doubtful_cycles += own_cycles * error + kSeamSlices * before.cycles;
  }
  // A block from before a gap that finished last would really have had the gap's time as well.
  const SliceRange& last_gap = gaps_.back().slices;
  if (last_gap.end != slices_.count() && last_finished_ < slices_.start_of(last_gap.begin))
    doubtful_cycles = cycles;

  measurement.cycles += cycles;
  measurement.sampling_error = doubtful_cycles / measurement.cycles;
  measurement.scale = 1 + instructions / static_cast<double>(finished_instructions_);
}

void Sampler::run_gaps() const {
  if (thinning_) {
    const uint64_t stride = thinning_->stride;
    native::finish_grid(launch_, {.first_block = first_thinned_}, [&](uint64_t block) {
      const uint64_t start = block - (block - first_thinned_) % stride;
      return block == draw_block(start, stride, slices_.total_blocks);
    });
  }
  uint64_t done = finished_;
  for (const Gap& gap : gaps_) {
    const exec::RunOptions run{.first_block = slices_.start_of(gap.slices.begin),
                               .end_block = slices_.start_of(gap.slices.end),
                               .in_order = context_.program.depends_on_order};
    native::run_grid(launch_, run);
    done += run.end_block - run.first_block;
    if (options_.on_progress)
      options_.on_progress(static_cast<double>(done) / static_cast<double>(slices_.total_blocks));
  }
}

}  // namespace warpglass::timing
