#pragma once

#include <array>
#include <vector>

#include "exec/arithmetic/image.h"
#include "exec/decoder.h"
#include "exec/warp.h"

// What texture and surface instructions share: their geometry, and the way from handle to object.

namespace warpglass::exec::arithmetic {

struct Geometry {
  unsigned rank = 1;  ///< The coordinates within a layer; a cube has three.
  bool is_layered = false;
  bool is_cube = false;
};

/// A decoded `[object, coordinates]`, or `[texture, sampler, coordinates]`.
struct ImageOperand {
  Geometry geometry;
  Slot object;
  Slot sampler;
  bool has_own_sampler = false;
  Slot layer;
  std::array<Slot, 3> coordinates;
};

/// The handle alone, for a query.
Slot decode_handle(Decoder& decoder, const ptx::Operand& operand);
ImageOperand decode_image_operand(Decoder& decoder, const ptx::Operand& operand);
/// The first `count` members of a vector, which may have more for padding, and zeros after them.
std::array<Slot, 3> decode_vector(Decoder& decoder, std::span<const ptx::Operand> members,
                                  unsigned count);

/// Faults unless the lane's handle is that of a live object.
ImageObject object_at(Warp& warp, const Op& op, Slot handle, unsigned lane);

/// Those of `lanes` that hold the same handle as the first.
LaneMask lanes_sharing(const Warp& warp, Slot handle, LaneMask lanes);

/// `slice` is a depth, a layer or a face.
inline uint64_t row_address(const Image& image, uint32_t level, uint64_t y, uint64_t slice) {
  return image.levels[level].address +
         (slice * image.size_at(level, 1) + y) * image.levels[level].row_pitch;
}

}  // namespace warpglass::exec::arithmetic
