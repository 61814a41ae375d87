#pragma once

#include "check/host/store_trace.h"

namespace warpglass::api {

/// The instructions by which a function of the program may store outside its own stack. Null if it
/// may tell another thread in some other way that it has run: that is, if it calls anything but
/// what prints, sleeps, reads the time or copies memory.
const check::StoreForms* stores_of(const void* function);

}  // namespace warpglass::api
