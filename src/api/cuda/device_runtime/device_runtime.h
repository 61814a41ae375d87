#pragma once

#include "device/device.h"

namespace warpglass::api {

/// Submits a launch whose kernel may launch kernels. The stream goes on when all of those have
/// ended.
void launch_parent(device::Stream& queue, device::KernelCall call);

}  // namespace warpglass::api
