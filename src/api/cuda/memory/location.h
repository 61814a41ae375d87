#pragma once

#include "api/cuda/context.h"
#include "exec/memory.h"

// Where memory may be, and what may be done with it. The host has one NUMA node, numbered 0.

namespace warpglass::api {

inline bool is_device(CUmemLocation location) {
  return location.type == CU_MEM_LOCATION_TYPE_DEVICE;
}

/// The whole host, or one of its nodes by number.
inline bool is_host(CUmemLocation location) {
  return location.type == CU_MEM_LOCATION_TYPE_HOST ||
         location.type == CU_MEM_LOCATION_TYPE_HOST_NUMA;
}

inline bool is_current_node(CUmemLocation location) {
  return location.type == CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT;
}

/// Whether it is a device or the host, with a number that there is.
inline bool exists(CUmemLocation location) {
  return location.type == CU_MEM_LOCATION_TYPE_HOST || (is_host(location) && location.id == 0) ||
         (is_device(location) && location.id >= 0 && location.id < visible_device_count());
}

inline exec::Rights rights_of(CUmemAccess_flags flags) {
  switch (flags) {
    case CU_MEM_ACCESS_FLAGS_PROT_NONE: return exec::Rights::None;
    case CU_MEM_ACCESS_FLAGS_PROT_READ: return exec::Rights::Read;
    case CU_MEM_ACCESS_FLAGS_PROT_READWRITE: return exec::Rights::ReadWrite;
    default: refuse(CUDA_ERROR_INVALID_VALUE);
  }
}

/// Memory is exported only as a file descriptor, and only if that was among the types `asked` for.
inline void require_descriptor_type(unsigned type, unsigned asked) {
  require(std::has_single_bit(type) && (asked & type) != 0);
  require(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, CUDA_ERROR_NOT_SUPPORTED);
}

inline void check_handle_types(unsigned types, CUmemLocation location) {
  constexpr unsigned kWindows = CU_MEM_HANDLE_TYPE_WIN32 | CU_MEM_HANDLE_TYPE_WIN32_KMT;
  require((types & kWindows) == 0 && (types == 0 || location.type != CU_MEM_LOCATION_TYPE_HOST));
}

}  // namespace warpglass::api
