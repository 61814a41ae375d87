#pragma once

#include <string>

#include "records/documents.h"

namespace warpglass::report {

/// The whole time and the peak of memory, for a program that uses libraries or a framework.
std::string summary_text(const records::Profile& profile);

/// Tables of time by NVTX range, operator, line of Python and library call, if there are any.
std::string totals_text(const records::Profile& profile);

}  // namespace warpglass::report
