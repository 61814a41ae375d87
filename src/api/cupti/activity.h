#pragma once

#include "api/cuda/operation.h"

namespace warpglass::api::cupti {

/// Whether a profiler in the program has asked for records of the GPU's work.
bool is_tracing();

/// Submits an operation through `submit`, and keeps a record of it.
void trace(device::Stream& queue, Operation operation,
           const std::function<void(Operation)>& submit);

}  // namespace warpglass::api::cupti
