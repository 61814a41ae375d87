#pragma once

#include <cstdint>

#include "rt/scene/vertex.h"

// What the ray tracing unit and the shaders pass to each other in device memory.

namespace warpglass::rt {

enum class Shader : uint16_t { Generate, AnyHit, ClosestHit, Miss, Light, None };
inline constexpr unsigned kShaders = static_cast<unsigned>(Shader::None);

/// What a shader asks of the unit as it ends.
enum class Reply : uint16_t { Trace, TraceShadow, IgnoreHit, AcceptHit, PixelDone };

/// What the thread dispatcher tells one lane of a wave.
struct alignas(8) Payload {
  Shader shader = Shader::None;
  uint16_t stack = 0;  ///< Among those of its core.
  uint16_t x = 0;
  uint16_t y = 0;
};

struct alignas(16) Hit {
  static constexpr uint32_t kFound = 1;
  static constexpr uint32_t kOfShadowRay = 2;
  static constexpr uint32_t kNeedsSoftwareMask = 4;

  float distance = 0;
  float u = 0;
  float v = 0;
  uint32_t flags = 0;
  uint32_t geometry = 0;
  uint32_t primitive = 0;
  uint64_t instance = 0;  ///< The address of its InstanceLeaf.
};

/// The message with which a lane ends.
struct alignas(4) Ending {
  Reply reply = Reply::PixelDone;
  uint16_t alpha_tests = 0;
};

/// The memory of one pixel in flight.
struct alignas(128) RayStack {
  Ray ray;
  Hit hit;

  Vec3 colour;       ///< Gathered so far.
  float weight = 0;  ///< The share of the pixel that shows what lies further on.
  Vec3 sunlight;     ///< What the last surface adds if nothing shades it.
  float depth = 0;   ///< Of that surface.
  uint32_t absorbance = 0;
  uint32_t layers = 0;
};

/// What shaders know of a geometry.
struct alignas(16) Surface {
  uint32_t first_triangle = 0;
  AlphaMode mode = AlphaMode::Opaque;
  float cutoff = 0;
  float alpha = 1;
  uint64_t texture = 0;
  Vec3 colour;
};

/// Where a shader finds a triangle's mask.
struct alignas(8) MaskPlace {
  uint32_t offset = 0;
  uint32_t level = 0;
};

struct Camera {
  Vec3 eye;
  Vec3 top_left;  ///< The direction of the first pixel's ray.
  Vec3 right;     ///< From one pixel's to the next.
  Vec3 down;
};

/// What the miss shader draws: a disc of ground that catches shadows and fades into the sky.
struct Ground {
  Vec3 centre;
  float radius = 0;
};

/// The kernel's parameter.
struct Frame {
  const Payload* payloads = nullptr;  ///< For each thread of the grid.
  Ending* endings = nullptr;          ///< Likewise.
  RayStack* stacks = nullptr;
  uint32_t cores = 0;
  uint32_t stacks_per_core = 0;

  const Vertex* vertices = nullptr;
  const Triangle* triangles = nullptr;
  const Surface* surfaces = nullptr;
  const MaskPlace* mask_places = nullptr;
  const uint8_t* mask_data = nullptr;
  uint32_t always_reads_masks = 0;

  Camera camera;
  Ground ground;
  float clearance = 0;  ///< How far off its surface a shadow ray starts.
  uint32_t width = 0;
  uint32_t* pixels = nullptr;
};

}  // namespace warpglass::rt
