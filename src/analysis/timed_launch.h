#pragma once

#include "analysis/profile.h"
#include "exec/launch.h"
#include "timing/statistics.h"

namespace warpglass::analysis {

using timing::Measurement;
using timing::OperationCounts;

/// A timed launch, from which its profile is drawn.
struct TimedLaunch {
  const exec::Launch& launch;
  const gpu::Description& gpu;
  const machine::Program& program;
  const gpu::BlockNeeds& needs;
  const Measurement& measurement;

  /// The sum of `term(operation, counts)` over the whole launch.
  template <class Term>
  double sum(Term&& term) const {
    return measurement.sum(program, term);
  }

  /// The file, empty if unknown, and the line that an operation comes from.
  std::pair<std::string, unsigned> place_of(size_t operation) const;
};

/// Time, energy, stalls, lines and counters.
LaunchProfile summarise(const TimedLaunch& timed);

/// Adds the limiter and the sentence that explains it.
void explain(const TimedLaunch& timed, LaunchProfile& profile);

/// How far off its time may be, from how such launches have fared. It must have its limiter.
double expected_error(const TimedLaunch& timed, const LaunchProfile& profile);

}  // namespace warpglass::analysis
