#pragma once

#include <cuda.h>

namespace warpglass::api {

/// An attribute of a simulated device. Features that it lacks read 0.
int device_attribute(CUdevice_attribute attribute, unsigned index = 0);

/// It depends only on the description and the index.
CUuuid device_uuid(unsigned index);

}  // namespace warpglass::api
