#pragma once

#include <string>

#include "machine/program.h"

namespace warpglass::machine {

/// A heading for each block, and a line for each operation: its delay, its instruction, the
/// scoreboards that it waits for and sets, and its footprint.
std::string to_text(const Program& program);

}  // namespace warpglass::machine
