#pragma once

#include <span>
#include <string>
#include <vector>

#include "records/finding.h"

namespace warpglass::device {

/// For a signal handler: where the program's own code was, as "main, at app.cu:12"
/// if it has line information and addr2line is installed. Empty if there is none to be found.
std::string place_in_host_code();

/// The program's own frames among return addresses, for the command line to look up.
std::vector<records::HostFrame> frames_of(std::span<const void* const> calls);

std::string path_of_program();

}  // namespace warpglass::device
