#pragma once

#include <driver_types.h>

#include "device/module.h"

namespace warpglass::api {

cudaFuncAttributes attributes_of(const device::Function& function);

}  // namespace warpglass::api
