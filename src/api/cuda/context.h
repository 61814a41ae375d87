#pragma once

#include <map>
#include <vector>

#include "api/cuda/registry.h"
#include "api/system.h"

namespace warpglass::api {

struct Stream;

/// The version that the driver and the runtime report.
inline constexpr int kApiVersion = 13000;

/// As on a GPU, a process's contexts share one address space, and a fault in one ends all of its
/// device. Each has its own streams, limits and copies of variables, and owns what it allocated.
struct Context {
  explicit Context(unsigned device);

  uint64_t id;
  unsigned device;  ///< Its index.
  /// Only a primary context outlives its contents, and can be made active again.
  bool is_active = true;
  unsigned flags = 0;
  int cache_preference = 0;
  std::map<int, size_t> limits;
  /// The legacy stream is the first. A destroyed stream stays until its work is done.
  std::vector<std::shared_ptr<Stream>> streams;
};

Context& current_context();
/// It may not be active.
Context& primary_context(unsigned device);

/// While it lives, a context of this device is current: the primary one, unless another was.
class OnDevice {
 public:
  explicit OnDevice(unsigned device);
  OnDevice(const OnDevice&) = delete;
  ~OnDevice();

 private:
  unsigned earlier_device_ = selected_device();
  bool has_pushed_ = false;
};

/// Whether one of CUDA's environment variables is set to 1.
bool is_switched_on(const char* variable);

/// Ordinals number the devices that CUDA_VISIBLE_DEVICES leaves.
int visible_device_count();
/// Refuses an ordinal that there is not.
unsigned device_index(int ordinal);
inline void require_device(int ordinal) { device_index(ordinal); }
/// Negative if the device is hidden.
int ordinal_of_device(unsigned index);

/// Waits for a task of a device, or for all the work of the current context. Refuses if a kernel
/// has faulted there, as will every later call.
void synchronise(device::TaskRef task, unsigned device = selected_device());
void synchronise();
/// Waits for the other devices that can reach the allocation too.
void synchronise_users_of(const exec::Allocation& allocation);

/// The status that tells of the fault that has ended a device's contexts, or success. It needs no
/// mutex.
int fault_status(unsigned device = selected_device());

/// Makes the contexts usable again, as they never are on a GPU.
void forget_fault();

/// For the few calls that need no context, but that fail once a wait has come upon a fault.
void require_no_known_fault();

/// Calls one of the program's functions, which may not use the API, on a thread of the device's.
/// `entry`, if it is given, is the one function of the program that `function` calls.
void call_program(device::Stream& queue, std::function<void()> function,
                  const void* entry = nullptr);

/// The stack that each thread of a kernel may use in the current context.
device::KernelLimits kernel_limits();

}  // namespace warpglass::api
