#pragma once

#include "device/system.h"

namespace warpglass::api {

/// The one system behind every API of this process. It is made on first use, without the mutex.
device::System& the_system();

/// It needs the mutex.
device::Device& the_device();

inline const gpu::Description& the_gpu() { return the_system().gpu(); }
inline device::Session& the_session() { return the_system().session(); }

}  // namespace warpglass::api
