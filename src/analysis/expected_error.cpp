// docs/accuracy.md says where these factors come from.

#include <cmath>

#include "analysis/timed_launch.h"

namespace warpglass::analysis {
namespace {

/// For a GPU that has not been held against a real one.
constexpr double kPublishedError = 0.3;
constexpr double kEstimatedError = 0.5;

double weight_of(Limiter limiter, const gpu::ErrorWeights& weight) {
  switch (limiter) {
    case Limiter::Launch: return weight.launch;
    case Limiter::Latency:
    case Limiter::Dram: return weight.memory;
    case Limiter::Atomics:
    case Limiter::HostLink: return weight.contention;
    default: return weight.other;
  }
}

}  // namespace

double expected_error(const TimedLaunch& timed, const LaunchProfile& profile) {
  const gpu::Description& gpu = timed.gpu;
  const double usual = gpu.expected_error != 0         ? gpu.expected_error
                       : gpu.confidence == "estimated" ? kEstimatedError
                                                       : kPublishedError;
  return std::hypot(usual * weight_of(profile.limiter, gpu.error_weight),
                    profile.is_from_listing ? 0 : gpu.error_weight.estimated_code,
                    profile.sampling_error);
}

}  // namespace warpglass::analysis
