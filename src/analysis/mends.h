#pragma once

#include <functional>

#include "analysis/timed_launch.h"
#include "timing/simulator.h"

namespace warpglass::analysis {

/// A change to a kernel or its launch that may pay.
struct Mend {
  Advice advice;  ///< With a gain that is estimated from the launch's counters.
  /// The launch as it would be after the change. Unset if the estimate is all that there can be.
  std::function<timing::Variant()> make_variant;
  /// The variant leaves out work, so that it can be no faster than this.
  Nanoseconds least_time;
};

/// The most promising first. The profile must have its limiter.
std::vector<Mend> find_mends(const TimedLaunch& timed, const LaunchProfile& profile);

}  // namespace warpglass::analysis
