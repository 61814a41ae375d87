#pragma once

#include <string>
#include <vector>

#include "records/finding.h"

namespace warpglass::report {

/// Hides the findings of a kind, in the kernels and files that match.
struct Suppression {
  std::string kind;
  std::string kernel;
  std::string place;
};

std::vector<Suppression> read_suppressions(const std::string& path);

bool is_suppressed(const records::Finding& finding, const std::vector<Suppression>& suppressions);

}  // namespace warpglass::report
