#pragma once

#include "records/json/write.h"

namespace warpglass::report {

/// A profile's launches and copies in the Trace Event format, which Perfetto opens.
void write_timeline(const records::Profile& profile, const records::Sink& sink);

}  // namespace warpglass::report
