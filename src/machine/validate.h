#pragma once

#include "machine/program.h"

namespace warpglass::machine {

/// Fails, naming the place, unless the program keeps every rule that timing relies on.
void validate(const Program& program);

}  // namespace warpglass::machine
