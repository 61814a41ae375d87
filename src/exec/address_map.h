#pragma once

#include <cstdint>

#include "ptx/types.h"

// Where the state spaces appear among generic addresses. Global and constant memory appear as
// themselves; the windows lie in the upper half of the address space, which no host pointer uses.

namespace warpglass::exec {

inline constexpr uint64_t kWindowBytes = 1ULL << 32;
inline constexpr uint64_t kSharedWindow = 0xffff'8001'0000'0000;
inline constexpr uint64_t kLocalWindow = 0xffff'8003'0000'0000;
inline constexpr uint64_t kParamWindow = 0xffff'8005'0000'0000;

/// A function's address is this plus `kFunctionSpacing` times its FunctionId.
inline constexpr uint64_t kFunctionWindow = 0xffff'8007'0000'0000;
inline constexpr uint64_t kFunctionSpacing = 16;

/// The start of shared memory is set aside for the toolkit's own use, as on the hardware.
inline constexpr uint32_t kReservedSharedBytes = 1024;

/// From this bit on, a shared address holds the rank of its block in the cluster.
inline constexpr unsigned kSharedRankShift = 24;
inline constexpr uint32_t kSharedOffsetMask = (1U << kSharedRankShift) - 1;

constexpr uint64_t window_of(ptx::Space space) {
  switch (space) {
    case ptx::Space::Shared: return kSharedWindow;
    case ptx::Space::Local:
    case ptx::Space::Argument: return kLocalWindow;
    case ptx::Space::Param: return kParamWindow;
    default: return 0;
  }
}

constexpr ptx::Space space_of(uint64_t generic_address) {
  if (generic_address - kSharedWindow < kWindowBytes) return ptx::Space::Shared;
  if (generic_address - kLocalWindow < kWindowBytes) return ptx::Space::Local;
  if (generic_address - kParamWindow < kWindowBytes) return ptx::Space::Param;
  return ptx::Space::Global;
}

}  // namespace warpglass::exec
