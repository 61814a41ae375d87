#pragma once

#include <string>

#include "records/documents.h"

namespace warpglass::report {

/// Settles the outcome. A run that succeeded is incomplete if it did not launch the same kernels,
/// as often, as the run that launched most: its total would be the time of other work.
void judge(records::Comparison& comparison);

/// A row and a bar for each run.
std::string comparison_text(const records::Comparison& comparison);

}  // namespace warpglass::report
