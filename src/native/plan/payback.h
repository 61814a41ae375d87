#pragma once

#include <chrono>

#include "native/plan/plan.h"

namespace warpglass::native {

using Seconds = std::chrono::duration<double>;

/// How long the interpreter must have to spend on a kernel for compiling it to save time.
Seconds time_that_repays_compiling(const Plan& plan);

}  // namespace warpglass::native
