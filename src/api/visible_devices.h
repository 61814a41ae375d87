#pragma once

#include <vector>

namespace warpglass::api {

/// The indices of the devices that CUDA_VISIBLE_DEVICES now leaves, in its order. Its list ends at
/// the first entry that names no device, and is void if it names one twice.
std::vector<unsigned> read_visible_devices();

}  // namespace warpglass::api
