#pragma once

#include <string>

#include "records/documents.h"

namespace warpglass::report {

/// A line for each device: how long it computed, communicated and waited for other ranks. Empty
/// unless there was work on more than the first, or on its link to others.
std::string devices_text(const records::Profile& profile);

}  // namespace warpglass::report
