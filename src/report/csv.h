#pragma once

#include "records/json/write.h"

namespace warpglass::report {

/// A row for each launch and library call, with every figure that is a plain number or word.
void write_csv(const records::Profile& profile, const records::Sink& sink);
/// The same for each run.
void write_csv(const records::Comparison& comparison, const records::Sink& sink);
/// A row for each finding.
void write_csv(const records::Check& check, const records::Sink& sink);

}  // namespace warpglass::report
