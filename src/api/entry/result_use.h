#pragma once

#include <span>

namespace warpglass::api {

/// Whether a program is certain to throw away what a call returns in eax. `returns` are the
/// addresses at which it goes on after that call, then after its caller, and so on outwards.
bool discards_result(std::span<const void* const> returns);

}  // namespace warpglass::api
