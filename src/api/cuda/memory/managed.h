#pragma once

#include "exec/memory.h"

namespace warpglass::api {

/// When an allocation is freed.
void forget_advice(const exec::Allocation& allocation);

}  // namespace warpglass::api
