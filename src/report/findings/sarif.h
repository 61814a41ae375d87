#pragma once

#include "records/json/write.h"

namespace warpglass::report {

/// SARIF 2.1.0, which code review tools read.
void write_sarif(const records::Check& check, const records::Sink& sink);

}  // namespace warpglass::report
