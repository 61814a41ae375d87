#pragma once

#include <string>

#include "records/json/tree.h"

namespace warpglass::report {

/// Tables of a probe's figures, and plots of its main curves.
std::string probe_text(const Json& results);

}  // namespace warpglass::report
