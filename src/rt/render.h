#pragma once

#include "analysis/profile.h"
#include "gpu/description.h"
#include "rt/bvh/encoder.h"
#include "rt/unit/ray_unit.h"

namespace warpglass::rt {

inline constexpr const char* kDefaultGpu = "xe3";
inline constexpr uint32_t kLongestPictureSide = 4096;

struct RenderSettings {
  uint32_t width = 512;
  uint32_t height = 512;
  unsigned threads = 1;
  RayObserver on_ray;  ///< Called on any of those threads.
};

struct Rendering {
  Mode mode = Mode::None;
  Picture picture;
  std::vector<uint32_t> launches_by_pixel;
  Tally tally;
  Bytes bvh_bytes;
  Bytes mask_bytes;  ///< What this mode reads from outside the BVH.
  analysis::LaunchProfile profile;
};

bool supports(const gpu::Description& gpu, Mode mode);

/// Fails, naming the GPUs that would do, unless this one can trace rays in this mode.
void require_support(const gpu::Description& gpu, Mode mode);

/// Draws and times one frame, starting with cold caches.
Rendering render(const gpu::Description& gpu, const Encoder& content,
                 const RenderSettings& settings);

}  // namespace warpglass::rt
