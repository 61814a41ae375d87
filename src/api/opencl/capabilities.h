#pragma once

#include <string>
#include <vector>

#include "api/system.h"

// What the device offers, for the queries and for the compiler alike.

namespace warpglass::api::opencl {

inline constexpr size_t kMaxParameterBytes = 4352;
inline constexpr size_t kMaxImage2d = 32768;
inline constexpr size_t kMaxImage3d = 16384;
inline constexpr size_t kMaxImageLayers = 2048;
inline constexpr size_t kMaxImageBuffer = size_t{1} << 28;
inline constexpr size_t kBaseAlignmentBytes = 128;

inline const gpu::Description& gpu() { return the_gpu(); }
inline bool has_doubles() { return gpu().pipe(gpu::PipeKind::Fp64).rate > 0; }
inline bool has_halves() { return gpu().pipe(gpu::PipeKind::Fp16).rate > 0; }

inline Bytes global_memory() { return gpu().dram.share(gpu().dram.usable); }

/// The specification asks for at least a quarter of the memory, and for a gibibyte if there is one.
inline Bytes max_allocation() {
  return std::max(global_memory() / uint64_t{4}, std::min(gpu().dram.allocatable(), kGiB));
}

std::vector<std::string> extensions();
/// The optional features of OpenCL C 3.0.
std::vector<std::string> language_features();

}  // namespace warpglass::api::opencl
