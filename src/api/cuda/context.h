#pragma once

#include <map>
#include <vector>

#include "api/cuda/registry.h"
#include "api/system.h"

namespace warpglass::api {

struct Stream;

/// The version that the driver and the runtime report.
inline constexpr int kApiVersion = 13000;

/// As on a GPU, a process's contexts share one address space, and a fault in one ends them all.
/// Each has its own streams, limits and copies of variables, and owns what it allocated.
struct Context {
  Context();

  uint64_t id;
  /// Only the primary context outlives its contents, and can be made active again.
  bool is_active = true;
  unsigned flags = 0;
  int cache_preference = 0;
  std::map<int, size_t> limits;
  /// The legacy stream is the first. A destroyed stream stays until its work is done.
  std::vector<std::shared_ptr<Stream>> streams;
};

Context& current_context();

/// Whether one of CUDA's environment variables is set to 1.
bool is_switched_on(const char* variable);

/// There is one device, numbered 0.
inline void require_device(int ordinal) { require(ordinal == 0, CUDA_ERROR_INVALID_DEVICE); }

/// Waits for a task, or for all the work of the current context. Refuses if a kernel has faulted,
/// as will every later call.
void synchronise(device::TaskRef task);
void synchronise();

/// The status that tells of the fault that has ended the contexts, or success. It needs no mutex.
int fault_status();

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
