#pragma once

#include "lab/kernels.h"
#include "tests/lab/rates.h"

// Small kernels in PTX, with which unit tests see a mechanism without a compiler or a process.

namespace warpglass::lab {

enum class Path { Shared, Scalar, Vector, Texture };

/// A footprint that stands for "not in any cache".
inline constexpr Bytes kUncached{0};

/// The cycles of one step of a pointer chase over `footprint`, address arithmetic included.
double measure_latency(const gpu::Description& gpu, Path path, Bytes footprint = kKiB * 2);

/// Bytes read by `blocks` blocks that go over `footprint` again and again, with warm caches.
Rate measure_cache_bandwidth(const gpu::Description& gpu, Bytes footprint, unsigned blocks,
                             unsigned most_threads = 256);

/// Bytes read from, or written to, DRAM by the whole chip.
Rate measure_dram_bandwidth(const gpu::Description& gpu, bool writes = false);

/// Bytes read from shared memory by `blocks` blocks whose lanes are `stride` words apart.
Rate measure_shared_bandwidth(const gpu::Description& gpu, unsigned blocks, unsigned stride = 1);

/// Bilinear samples of one small texture, by the whole chip.
Rate measure_texture_rate(const gpu::Description& gpu);

/// A kernel in which each of a few waves has `loads` independent loads from DRAM at a time.
analysis::LaunchProfile run_independent_loads(const gpu::Description& gpu, unsigned loads,
                                              unsigned registers);

}  // namespace warpglass::lab
