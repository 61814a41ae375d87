#pragma once

#include <string>

#include "records/documents.h"

namespace warpglass::report {

/// The machine instructions that each kernel issued, under their source lines and with their costs.
std::string listings_text(const records::Profile& profile);

}  // namespace warpglass::report
