#pragma once

#include <map>

#include "api/cuda/registry.h"
#include "api/system.h"

namespace warpglass::api {

/// The version that the driver and the runtime report.
inline constexpr int kApiVersion = 13000;

/// A process's contexts share one device and one address space; each owns what it allocated.
struct Context {
  Context();

  uint64_t id;
  unsigned flags = 0;
  int cache_preference = 0;
  std::map<int, size_t> limits;
};

Context& current_context();

/// There is one device, numbered 0.
inline void require_device(int ordinal) { require(ordinal == 0, CUDA_ERROR_INVALID_DEVICE); }

/// Waits for a task, or for all work. Refuses if a kernel has faulted, as will every later call.
void synchronise(device::TaskRef task);
void synchronise();

}  // namespace warpglass::api
