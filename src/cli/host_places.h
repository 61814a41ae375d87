#pragma once

#include <vector>

#include "records/finding.h"

namespace warpglass::cli {

/// Replaces each host call stack in the findings with the line of the user's code that is in it.
/// Without addr2line, nothing is known of them.
void look_up_host_places(std::vector<records::Finding>& findings);

}  // namespace warpglass::cli
