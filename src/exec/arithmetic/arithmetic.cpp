#include "exec/arithmetic/families.h"

namespace warpglass::exec::arithmetic {

using ptx::Type;

Handler decode_arithmetic(Decoder& decoder) {
  const ptx::Arithmetic& properties = decoder.instruction().effects().arithmetic;
  if (properties.writes_carry) return decode_carry(decoder);
  if (properties.is_approximate) return decode_approximation(decoder);
  if (decoder.type() == Type::F32 || decoder.type() == Type::F64) return decode_float(decoder);
  if (decoder.type() == Type::F32x2) return decode_float_pair(decoder);
  return is_float(decoder.type()) ? decode_half(decoder) : decode_integer(decoder);
}

Handler decode_matrix(Decoder& decoder) {
  decoder.take("sync");
  decoder.take("aligned");
  decoder.synchronise_whole_warp();
  if (decoder.opcode() == ptx::Opcode::Mma || decoder.take("mma"))
    return decode_matrix_multiply(decoder);
  return decoder.opcode() == ptx::Opcode::Wmma ? decode_fragment_transfer(decoder)
                                               : decode_tile_transfer(decoder);
}

}  // namespace warpglass::exec::arithmetic
