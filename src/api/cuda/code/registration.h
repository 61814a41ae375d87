#pragma once

#include "exec/memory.h"

namespace warpglass::api {

struct KernelHandle;

/// The kernel that this host function launches, or null.
KernelHandle* find_registered_kernel(const void* host_function);

/// The device variable that a host variable stands for. Refuses any other address.
exec::AllocationRef variable_of(const void* symbol);

}  // namespace warpglass::api
