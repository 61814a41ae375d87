#pragma once

namespace warpglass::api {

/// Whether a function of the program is certain to tell no other thread that it has run: it stores
/// only to its own stack, and calls only what prints, sleeps or reads the time.
bool is_quiet(const void* function);

}  // namespace warpglass::api
