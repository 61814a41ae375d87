#pragma once

#include <array>

#include "exec/arithmetic/matrix/fragment.h"

// The forms of `mma` that are computed with ordinary floating-point arithmetic.

namespace warpglass::exec::arithmetic {

Handler decode_double_product(Decoder& decoder, Shape shape);

/// Volta's `mma.m8n8k4` on f16, which later GPUs compute with FMAs.
Handler decode_quad_pair_products(Decoder& decoder, std::array<Layout, 2> layouts);

/// sm_120's products of 4-, 6- and 8-bit floats, perhaps scaled by blocks. Null if the instruction
/// names no `.kind`.
Handler decode_narrow_product(Decoder& decoder, Shape shape, bool is_sparse);

}  // namespace warpglass::exec::arithmetic
