#pragma once

#include <cstdint>

#include "rt/geometry.h"

// The parts of a scene that the shaders read as they are.

namespace warpglass::rt {

enum class AlphaMode : uint32_t { Opaque, Mask, Blend };

struct alignas(16) Vertex {
  Vec3 position;
  uint32_t colour = 0xffffff;  ///< Linear, a byte for each channel, with red lowest.
  Vec2 uv;
  float alpha = 1;
  uint32_t padding = 0;
};

using Triangle = std::array<uint32_t, 3>;  ///< Indexes the scene's vertices.

}  // namespace warpglass::rt
