// docs/accuracy.md says where these factors come from.

#include <cmath>

#include "analysis/timed_launch.h"

namespace warpglass::analysis {
namespace {

/// For a GPU that has not been held against a real one.
constexpr double kPublishedError = 0.3;
constexpr double kEstimatedError = 0.5;
/// What guessing the compiler's work adds.
constexpr double kEstimatedCodeError = 0.1;

/// How launches with that limiter have fared, against all.
double weight_of(Limiter limiter) {
  switch (limiter) {
    case Limiter::Launch: return 0.6;
    case Limiter::Latency:
    case Limiter::Dram: return 0.85;
    case Limiter::Atomics:
    case Limiter::HostLink: return 2;
    default: return 1.15;
  }
}

}  // namespace

double expected_error(const TimedLaunch& timed, const LaunchProfile& profile) {
  const gpu::Description& gpu = timed.gpu;
  const double usual = gpu.expected_error != 0         ? gpu.expected_error
                       : gpu.confidence == "estimated" ? kEstimatedError
                                                       : kPublishedError;
  return std::hypot(usual * weight_of(profile.limiter),
                    profile.is_from_listing ? 0 : kEstimatedCodeError, profile.sampling_error);
}

}  // namespace warpglass::analysis
