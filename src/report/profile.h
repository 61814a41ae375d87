#pragma once

#include <string>

#include "records/documents.h"

namespace warpglass::report {

/// The kernels that took most time, each with what limits it and where. It fits a screen.
std::string profile_text(const records::Profile& profile);

}  // namespace warpglass::report
