#pragma once

#include <span>
#include <string>
#include <vector>

#include "records/finding.h"

namespace warpglass::device {

/// For a signal handler: where the program's own code was, as "main, at app.cu:12"
/// if it has line information and addr2line is installed. Empty if there is none to be found.
std::string place_in_host_code();

/// Where a call stack came from: a line of Python, or else the program's own frames, for the
/// command line to look up.
records::Place place_of(std::span<const void* const> calls);

std::string path_of_program();

}  // namespace warpglass::device
