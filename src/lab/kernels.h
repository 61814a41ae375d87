#pragma once

#include "lab/rig.h"

// Kernels that show a mechanism at work. Those that measure a figure are the probe's.

namespace warpglass::lab {

/// Keeps %f1 alive with a store that never happens.
inline constexpr std::string_view kKeep =
    "setp.eq.u32 %p0, %thread, -1; @%p0 st.global.f32 [%data], %f1;";

/// y = a x + y on `count` floats.
analysis::LaunchProfile run_saxpy(const gpu::Description& gpu, uint32_t count);

/// One warp with `loads` independent loads from DRAM at a time, in a buffer of 1 MiB.
Kernel independent_loads(unsigned loads, unsigned registers);

}  // namespace warpglass::lab
