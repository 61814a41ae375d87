#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "rt/geometry.h"

// The records that Intel's ray tracing units read, byte for byte. Their sources are
// intel/level-zero-raytracing-support and, for the opacity fields, intel/intel-graphics-compiler.

namespace warpglass::rt {

inline constexpr uint32_t kBlockBytes = 64;
inline constexpr unsigned kNodeWidth = 6;
inline constexpr uint8_t kVisibleToAll = 0xff;

enum class RecordType : uint8_t { Inner = 0, Instance = 1, Quad = 4 };

/// Its children lie one after another, with boxes on a grid of 256 steps an axis.
struct InnerNode {
  struct Child {
    uint8_t blocks : 2 = 0;
    uint8_t type : 4 = 0;  ///< If the node's own `child_type` is kInner.
    uint8_t reserved : 2 = 0;
  };

  /// A child that is absent has its lower planes above its upper.
  struct Planes {
    std::array<uint8_t, kNodeWidth> lower{0x80, 0x80, 0x80, 0x80, 0x80, 0x80};
    std::array<uint8_t, kNodeWidth> upper{};
  };

  static constexpr int kGridBits = 8;

  std::array<float, 3> origin{};
  int32_t first_child = 0;                    ///< In blocks from this node.
  RecordType child_type = RecordType::Inner;  ///< kInner lets each child say its own.
  uint8_t reserved = 0;
  std::array<int8_t, 3> exponents{};  ///< The grid spans two to this power.
  uint8_t ray_mask = kVisibleToAll;
  std::array<Child, kNodeWidth> children{};
  std::array<Planes, 3> planes{};

  bool has_child(unsigned child) const { return planes[0].lower[child] <= planes[0].upper[child]; }
  RecordType type_of(unsigned child) const {
    return child_type == RecordType::Inner ? RecordType{children[child].type} : child_type;
  }
  float position_of(unsigned axis, uint8_t plane) const {
    const float step = std::bit_cast<float>((exponents[axis] - kGridBits + 127) << 23);
    return origin[axis] + plane * step;
  }
};
static_assert(sizeof(InnerNode) == kBlockBytes && offsetof(InnerNode, planes) == 28);

/// One triangle, or two that share an edge, with STOC1's 18 bits.
struct QuadLeaf {
  static constexpr unsigned kLevel = 1;
  static constexpr uint32_t kLargestDelta = 31;
  static constexpr uint32_t kLastGeometry = (1 << 24) - 1;
  /// Intel has not published this code, so it is Warpglass's own.
  static constexpr uint32_t kStoc3Subtype = 3;

  uint32_t shader : 24 = 0;
  uint32_t ray_mask : 8 = kVisibleToAll;

  uint32_t geometry : 24 = 0;
  uint32_t subtype : 4 = 0;
  uint32_t reserved_0 : 1 = 0;
  uint32_t disables_opacity_culling : 1 = 0;
  uint32_t is_opaque : 1 = 0;
  uint32_t ignores_ray_multiplier : 1 = 0;

  uint32_t primitive = 0;

  uint32_t primitive_delta : 5 = 0;
  uint32_t emulated : 2 = 0;  ///< A bit for each triangle whose mask the shader is to read.
  uint32_t reserved_1 : 1 = 0;
  uint32_t first_opaque : 4 = 0;
  uint32_t first_transparent : 4 = 0;
  uint32_t second_corners : 6 = 0;  ///< Two bits each; all zero if there is no second triangle.
  uint32_t is_last : 1 = 1;
  uint32_t is_last_in_meshlet : 1 = 0;
  uint32_t second_opaque : 4 = 0;
  uint32_t second_transparent : 4 = 0;

  std::array<Vec3, 4> vertices{};

  unsigned triangle_count() const { return second_corners == 0 ? 1 : 2; }
  std::array<Vec3, 3> corners_of(unsigned triangle) const {
    const unsigned picks = triangle == 0 ? 0b10'01'00 : second_corners;
    return {vertices[picks & 3], vertices[picks >> 2 & 3], vertices[picks >> 4]};
  }
};
static_assert(sizeof(QuadLeaf) == kBlockBytes && offsetof(QuadLeaf, vertices) == 16);

/// The block that follows a QuadLeaf to make it a STOC3 leaf.
struct Stoc3Block {
  static constexpr unsigned kLevel = 3;

  struct Pieces {
    uint64_t opaque = 0;
    uint64_t transparent = 0;
  };

  struct FullMask {
    uint64_t address = 0;  ///< Zero if `pieces` is all that there is.
    uint8_t level = 0;
    uint8_t is_emulated = 0;
    std::array<uint8_t, 6> reserved{};
  };

  std::array<Pieces, 2> pieces{};
  std::array<FullMask, 2> full{};
};
static_assert(sizeof(Stoc3Block) == kBlockBytes && offsetof(Stoc3Block, full) == 32);

/// As on Xe3. The unit reads only the first block.
struct InstanceLeaf {
  uint32_t hit_group : 24 = 0;
  uint32_t ray_mask : 8 = kVisibleToAll;
  uint32_t flags = 0;
  uint64_t root = 0;
  Matrix to_object;
  Vec3 origin_in_world;

  uint64_t structure = 0;
  uint32_t user_id = 0;
  uint32_t index = 0;
  Matrix to_world;
  Vec3 origin_in_object;
};
static_assert(sizeof(InstanceLeaf) == 2 * kBlockBytes &&
              offsetof(InstanceLeaf, structure) == kBlockBytes);

}  // namespace warpglass::rt
