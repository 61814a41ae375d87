#pragma once

#include <nlohmann/json.hpp>

#include "lab/rig.h"
#include "records/json/tree.h"

// What a kernel did, as the scripts of src/report/tour read it.

namespace warpglass::cli {

/// Options for a rig that records its first unit for this long.
inline timing::Options watching(Cycles cycles) { return {.sample = false, .timeline = cycles}; }

/// Each instruction that the first unit issued, in order: its `cycle`, counted from the first, its
/// `wave`, `lanes` and machine `text`, and the `note` that a comment gives its line of the kernel.
Json issues_of(const analysis::LaunchProfile& profile, const lab::Kernel& kernel);

/// How each wave spent its time, as [wave, start, length, stall].
Json spans_of(const analysis::LaunchProfile& profile);

/// With the keys of records::LineSample, and the banks.
Json access_of(const timing::AccessSample& access, const gpu::Description& gpu);

/// One warp's read of shared memory, with neighbouring lanes `stride` words apart.
Json strided_banks(const gpu::Description& gpu, unsigned stride);

}  // namespace warpglass::cli
