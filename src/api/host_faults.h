#pragma once

#include "exec/memory.h"

namespace warpglass::api {

/// Makes a host access to device memory end with a message, not a bare segmentation fault.
void explain_host_faults(const exec::Memory& memory);

}  // namespace warpglass::api
