#pragma once

#include <optional>

#include "ptx/module.h"

namespace warpglass::ptx {

/// A prepared function in which calls are replaced by their callees, with the arguments in
/// registers. Only callees that need no stack are inlined, so every local address and every fault
/// stays as it was. Empty if no call could be.
std::optional<Function> inline_calls(const Module& module, const Function& prepared);

}  // namespace warpglass::ptx
