#pragma once

#include "exec/decoder.h"

// Each family decodes the instructions that ptx/instruction_table.inc gives it.

namespace warpglass::exec::arithmetic {

/// Passes an opcode such as `add` to one of the next three, according to its type.
Handler decode_arithmetic(Decoder& decoder);
Handler decode_integer(Decoder& decoder);
Handler decode_float(Decoder& decoder);
Handler decode_half(Decoder& decoder);
/// On `.f32x2`.
Handler decode_float_pair(Decoder& decoder);

Handler decode_carry(Decoder& decoder);
Handler decode_logic(Decoder& decoder);
Handler decode_bit_field(Decoder& decoder);
Handler decode_comparison(Decoder& decoder);
Handler decode_selection(Decoder& decoder);
Handler decode_approximation(Decoder& decoder);
Handler decode_conversion(Decoder& decoder);
Handler decode_scalar_video(Decoder& decoder);
Handler decode_packed_video(Decoder& decoder);

/// Passes it to one of the next three.
Handler decode_matrix(Decoder& decoder);
Handler decode_matrix_multiply(Decoder& decoder);
Handler decode_fragment_transfer(Decoder& decoder);
Handler decode_tile_transfer(Decoder& decoder);

Handler decode_warpgroup(Decoder& decoder);

Handler decode_texture_fetch(Decoder& decoder);
Handler decode_surface_access(Decoder& decoder);
Handler decode_image_query(Decoder& decoder);

}  // namespace warpglass::exec::arithmetic
