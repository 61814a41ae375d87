#pragma once

#include <map>

#include "analysis/mends.h"

namespace warpglass::analysis {

/// Which launches are timed again to find what each piece of advice would gain.
enum class Retiming { None, Short, All };

/// Advises on the launches of one kernel with one grid. The first is timed again without each of
/// its costs in turn, and what that shows corrects the estimates for the later ones.
class Adviser {
 public:
  /// What the simulator is to do with the next launch, which `measured` describes once it is timed.
  timing::Review review(Retiming retiming, std::function<TimedLaunch(const Measurement&)> measured);

  /// The most promising first. The profile must have its limiter.
  std::vector<Advice> advise(const TimedLaunch& timed, const LaunchProfile& profile);

 private:
  struct Gain {
    double estimated = 1;
    double timed = 1;
  };

  void time_mends(const TimedLaunch& timed, const timing::Rehearsal& rehearse, Retiming retiming);

  bool has_seen_a_launch_ = false;
  std::map<std::pair<std::string, unsigned>, Gain> gains_;  ///< By kind and line.
};

}  // namespace warpglass::analysis
