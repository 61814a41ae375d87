#include "timing/sampling/sample_plan.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

namespace warpglass::timing {
namespace {

// The most by which efforts may differ, in any figure.
constexpr double kAlike = 0.01;    ///< From a window, for it alone to stand for them.
constexpr double kFitting = 0.05;  ///< From a blend of two windows.
constexpr double kSettled = 0.12;  ///< From the slices before it, for a window to time only itself.
constexpr double kBlendable =
    0.25;  ///< From each other, for time to be linear between two windows.

/// A figure that is small beside the largest hardly affects the time, so it is measured by that.
constexpr double kLeastScale = 0.25;
/// A block this much longer than its neighbours may outlast them, by up to this much more than its
/// span says.
constexpr double kLongBlock = 1.25;
constexpr double kSpanMargin = 3;
/// It is not worth any error to save less than this share.
constexpr double kLeastSaving = 0.2;

Effort scales_of(const Effort& one, const Effort& other) {
  Effort scales;
  double largest = 1;
  for (size_t figure = 0; figure < Effort::kFigures; ++figure) {
    scales[figure] = std::max(one[figure], other[figure]);
    if (figure != Effort::Span) largest = std::max(largest, scales[figure]);
  }
  for (size_t figure = 0; figure < Effort::kFigures; ++figure) {
    // The others count what a warp waits for even where a unit has time to spare.
    const bool always_counts = figure == Effort::Span || figure == Effort::Instructions;
    scales[figure] = std::max(scales[figure], always_counts ? 1 : kLeastScale * largest);
  }
  return scales;
}

double difference(const Effort& one, const Effort& other) {
  const Effort scales = scales_of(one, other);
  double most = 0;
  for (size_t figure = 0; figure < Effort::kFigures; ++figure)
    most = std::max(most, std::abs(one[figure] - other[figure]) / scales[figure]);
  return most;
}

/// How long blocks last, on a clock that each slice advances by the span of its blocks.
class Lifetimes {
 public:
  Lifetimes(std::span<const Effort> efforts, uint64_t resident_blocks) : starts_(1, 0.0) {
    for (const Effort& effort : efforts)
      starts_.push_back(starts_.back() +
                        effort[Effort::Span] / static_cast<double>(resident_blocks));
    double tail = 0;
    std::vector<size_t> reaches;
    for (size_t slice = 0; slice < efforts.size(); ++slice) {
      const double longest = efforts[slice].longest_span;
      // The first slice may be short, so it is held against the next.
      const size_t peer = std::min(std::max<size_t>(slice, 1), efforts.size() - 1);
      if (longest > kLongBlock * (starts_[peer + 1] - starts_[peer]))
        tail = std::max(tail, std::min(kSpanMargin * longest, starts_.back() - starts_[slice]));
      reaches.push_back(slice_at(starts_[slice] + longest / kLongBlock) - slice + 1);
    }
    tail_start = tail == 0 ? efforts.size() : slice_at(starts_.back() - tail);
    std::ranges::nth_element(reaches, reaches.begin() + reaches.size() / 2);
    usual_reach = reaches[reaches.size() / 2];
  }

  size_t tail_start;   ///< From this slice on, all must be timed.
  size_t usual_reach;  ///< The slices that start while the longest block of one runs.

 private:
  size_t slice_at(double moment) const {
    return std::max<ptrdiff_t>(std::ranges::upper_bound(starts_, moment) - starts_.begin(), 1) - 1;
  }

  std::vector<double> starts_;
};

/// Plans with windows that are `stretch` times as long as they have to be.
class Planner {
 public:
  Planner(std::span<const Effort> efforts, const SampleRules& rules, const Lifetimes& lifetimes,
          size_t stretch)
      : efforts_(efforts), rules_(rules), lifetimes_(lifetimes) {
    const size_t least_slices = stretch * (2 * lifetimes.usual_reach - 1);
    SliceRange open{rules.first, rules.first};
    for (double instructions = 0; open.end < efforts.size();) {
      instructions += efforts[open.end++][Effort::Instructions];
      if (open.size() < least_slices ||
          instructions < rules.least_window * static_cast<double>(stretch))
        continue;
      windows_.push_back(std::exchange(open, {open.end, open.end}));
      instructions = 0;
    }
    if (windows_.empty()) return;
    // The first entry is the end of the warm-up, and the last takes the remainder.
    const size_t warm = std::min(windows_.front().size(), std::max<size_t>(rules.first - 1, 1));
    windows_.insert(windows_.begin(), {rules.first - warm, rules.first});
    windows_.back().end = efforts.size();
    for (const SliceRange& window : windows_) {
      Effort& mean = means_.emplace_back();
      for (const Effort& effort : efforts.subspan(window.begin, window.size()))
        mean.add(effort, 1.0 / static_cast<double>(window.size()));
      if (window.begin <= lifetimes.tail_start) last_ = means_.size() - 1;
    }
  }

  std::vector<Gap> plan() const {
    std::vector<Gap> gaps;
    for (size_t from = 1; from < last_;) {
      if (const std::optional<Gap> gap = gap_to_the_end(from)) {
        gaps.push_back(*gap);
        break;
      }
      // Strides that grow while they succeed, and then shrink.
      std::optional<Gap> longest;
      size_t reached = from + 1;
      bool grows = true;
      for (size_t stride = 1; stride != 0 && reached < last_;
           stride = grows ? 2 * stride : stride / 2) {
        const size_t to = std::min(reached + stride, last_);
        const std::optional<Gap> gap = gap_between(from, to);
        grows &= gap.has_value();
        if (!gap) continue;
        longest = gap;
        reached = to;
      }
      if (longest && longest->slices.size() != 0) gaps.push_back(*longest);
      from = reached;
    }
    return gaps;
  }

 private:
  bool is_settled(size_t window) const {
    // A warm-up of one short slice has nothing to say.
    return windows_[window - 1].begin == 0 ||
           difference(means_[window - 1], means_[window]) <= kSettled;
  }

  double instructions_in(const SliceRange& range) const {
    double total = 0;
    for (size_t slice = range.begin; slice < range.end; ++slice)
      total += efforts_[slice][Effort::Instructions];
    return total;
  }

  std::optional<Gap> gap_to_the_end(size_t from) const {
    if (lifetimes_.tail_start != efforts_.size() || !is_settled(from)) return std::nullopt;
    const double allowed = rules_.may_jump ? kAlike : kFitting;
    Gap gap{.slices = {windows_[from].end, efforts_.size()}};
    for (size_t window = from + 1; window <= last_; ++window) {
      const double misfit = difference(means_[from], means_[window]);
      // The last blocks are often partly idle, which matters little if they are few.
      const double share = window == last_ ? 1.0 / static_cast<double>(last_ - from) : 1;
      if (misfit * share > allowed) return std::nullopt;
      gap.misfit += misfit / static_cast<double>(last_ - from);
    }
    gap.before = {windows_[from], instructions_in(gap.slices) / means_[from][Effort::Instructions]};
    gap.after = {windows_[from], 0};
    return gap;
  }

  /// How far from one window to another a third lies, by their efforts or else by their places.
  double blend_of(size_t from, size_t to, size_t window) const {
    const Effort scales = scales_of(means_[from], means_[to]);
    double length = kAlike * kAlike;
    double along = length * static_cast<double>(window - from) / static_cast<double>(to - from);
    for (size_t figure = 0; figure < Effort::kFigures; ++figure) {
      const double step = (means_[to][figure] - means_[from][figure]) / scales[figure];
      along += step * (means_[window][figure] - means_[from][figure]) / scales[figure];
      length += step * step;
    }
    return std::clamp(along / length, 0.0, 1.0);
  }

  std::optional<Gap> gap_between(size_t from, size_t to) const {
    if (!rules_.may_jump || !is_settled(from) || !is_settled(to) ||
        difference(means_[from], means_[to]) > kBlendable)
      return std::nullopt;
    // Blocks like a window's must fill the chip before its rate means anything.
    const size_t begin = windows_[from].end;
    const size_t end = std::max(windows_[to].begin - lifetimes_.usual_reach, begin);
    Gap gap{{begin, end}, {windows_[from]}, {windows_[to]}};
    for (size_t window = from + 1; window < to; ++window) {
      const double blend = blend_of(from, to, window);
      Effort blended;
      blended.add(means_[from], 1 - blend);
      blended.add(means_[to], blend);
      const double misfit = difference(blended, means_[window]);
      if (misfit > kFitting) return std::nullopt;
      const double slices =
          instructions_in({windows_[window].begin, std::min(windows_[window].end, end)}) /
          blended[Effort::Instructions];
      gap.before.slices += slices * (1 - blend);
      gap.after.slices += slices * blend;
      gap.misfit += misfit / static_cast<double>(to - from - 1);
    }
    return gap;
  }

  std::span<const Effort> efforts_;
  const SampleRules& rules_;
  const Lifetimes& lifetimes_;
  std::vector<SliceRange> windows_;
  std::vector<Effort> means_;  ///< Of the slices of each window.
  size_t last_ = 0;            ///< The last window that a gap may lead to.
};

}  // namespace

std::vector<Gap> plan_gaps(std::span<const Effort> efforts, const SampleRules& rules) {
  const auto instructions_in = [&](const SliceRange& range) {
    Effort total;
    for (const Effort& effort : efforts.subspan(range.begin, range.size())) total.add(effort);
    return total[Effort::Instructions];
  };
  const Lifetimes lifetimes(efforts, rules.resident_blocks);
  std::vector<Gap> best;
  double most_saved = kLeastSaving * instructions_in({0, efforts.size()});
  // Longer windows average out more of what is random.
  for (size_t stretch = 1; rules.first + 2 * stretch <= efforts.size(); stretch *= 2) {
    std::vector<Gap> gaps = Planner(efforts, rules, lifetimes, stretch).plan();
    double saved = 0;
    for (const Gap& gap : gaps) saved += instructions_in(gap.slices);
    if (saved <= most_saved) continue;
    most_saved = saved;
    best = std::move(gaps);
  }
  return best;
}

}  // namespace warpglass::timing
