#pragma once

#include <string>
#include <vector>

#include "records/documents.h"
#include "records/kernels.h"

namespace warpglass::report {

using Kernels = std::vector<records::Kernel>;

/// What is held against a baseline: kernels by name, and each library function as one more kernel,
/// whose lines are the shapes of its calls. The functions in `left_out` have no time to compare.
Kernels timed_work(const records::Profile& profile, const records::Named<uint64_t>& left_out = {});

/// The kernels whose total time grew by more than `allowed` (0.05 is 5%) since the baseline, each
/// with the lines that grew most. New kernels count towards an entry for the sum.
std::vector<records::Regression> find_regressions(const Kernels& baseline, const Kernels& timed,
                                                  double allowed);

/// A line for each of the baseline's kernels that ran less often now.
std::string missing_launches_text(const Kernels& baseline, const Kernels& timed);

std::string regressions_text(const std::vector<records::Regression>& regressions, double allowed);

}  // namespace warpglass::report
