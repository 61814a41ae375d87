#pragma once

#include <string>
#include <vector>

#include "records/documents.h"
#include "report/findings/suppressions.h"

namespace warpglass::report {

/// Gives a check what its processes recorded, with repeats folded and the suppressions applied.
/// Host places must have been looked up.
void add_findings(records::Check& check, std::vector<records::Finding> recorded,
                  const std::vector<Suppression>& suppressions);

/// Whether some of the program's work went unchecked, because it was refused, cut short or lost.
bool is_partial(const records::Check& check);

std::string findings_text(const records::Check& check);

/// "in kernel scale, block (3, 0, 0), thread (232, 0, 0)", or "on the host".
std::string actor_text(const records::Event& event);

/// Relative to the working folder, if it is below it.
std::string short_path(const std::string& path);

}  // namespace warpglass::report
