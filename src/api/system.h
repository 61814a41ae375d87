#pragma once

#include "device/system.h"

namespace warpglass::api {

/// The one system behind every API of this process. It is made on first use, without the mutex.
device::System& the_system();

/// A device's index is the same in every process, and CUDA's ordinal need not be.
inline unsigned device_count() { return the_system().session().settings().devices; }

// These need the mutex, unless the device has been used before.
device::Device& device_at(unsigned index);
inline device::Device& device_of(const device::Stream& queue) { return device_at(queue.device); }

/// The index of the device that this thread's call is about.
unsigned& selected_device();
inline device::Device& the_device() { return device_at(selected_device()); }

/// What is at an address, as the device that holds it would say.
std::string describe_address(exec::DeviceAddress address);

inline const gpu::Description& the_gpu() { return the_system().gpu(); }
inline device::Session& the_session() { return the_system().session(); }

}  // namespace warpglass::api
