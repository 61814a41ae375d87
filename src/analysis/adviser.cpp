#include "analysis/adviser.h"

#include <algorithm>
#include <cmath>

namespace warpglass::analysis {
namespace {

constexpr double kLeastSpeedup = 1.05;
constexpr size_t kMostAdvice = 4;

// Unless all is to be timed again, these keep the cost to a few seconds for each kernel.
constexpr int64_t kShortLaunchInstructions = 3'000'000;
constexpr Bytes kShortLaunchStores = kMiB * 32;
constexpr size_t kMostTimedUnasked = 3;
constexpr double kLeastTimedUnasked = 1.1;

/// A later launch whose estimate differs by less than this is taken to gain the same.
constexpr double kSameEstimate = 0.1;

std::pair<std::string, unsigned> key_of(const Mend& mend) {
  return {mend.advice.kind, mend.advice.line};
}

}  // namespace

timing::Review Adviser::review(Retiming retiming,
                               std::function<TimedLaunch(const Measurement&)> measured) {
  if (retiming == Retiming::None || (has_seen_a_launch_ && retiming == Retiming::Short)) return {};
  const auto look = [this, retiming, measured = std::move(measured)](
                        const Measurement& measurement, const timing::Rehearsal& rehearse) {
    if (retiming == Retiming::All || measurement.counts.instructions <= kShortLaunchInstructions)
      time_mends(measured(measurement), rehearse, retiming);
  };
  return {look, retiming == Retiming::All ? kMiB * 2048 : kShortLaunchStores};
}

void Adviser::time_mends(const TimedLaunch& timed, const timing::Rehearsal& rehearse,
                         Retiming retiming) {
  LaunchProfile profile = summarise(timed);
  explain(timed, profile);
  gains_.clear();
  for (const Mend& mend : find_mends(timed, profile)) {
    const bool is_worth_it =
        gains_.size() < kMostTimedUnasked && mend.advice.speedup >= kLeastTimedUnasked;
    if (!mend.make_variant || !(is_worth_it || retiming == Retiming::All)) continue;
    if (const std::optional<Nanoseconds> time = rehearse(mend.make_variant()))
      gains_[key_of(mend)] = {mend.advice.speedup, profile.time / std::max(*time, mend.least_time)};
  }
}

std::vector<Advice> Adviser::advise(const TimedLaunch& timed, const LaunchProfile& profile) {
  has_seen_a_launch_ = true;
  std::vector<Advice> all;
  for (Mend& mend : find_mends(timed, profile)) {
    Advice& advice = mend.advice;
    const auto gain = gains_.find(key_of(mend));
    if (gain != gains_.end() &&
        std::abs(advice.speedup / gain->second.estimated - 1) < kSameEstimate) {
      advice.speedup = gain->second.timed;
      advice.is_timed = true;
    }
    if (advice.speedup >= kLeastSpeedup) all.push_back(std::move(advice));
  }
  std::ranges::stable_sort(all, std::greater(), &Advice::speedup);
  if (all.size() > kMostAdvice) all.resize(kMostAdvice);
  return all;
}

}  // namespace warpglass::analysis
