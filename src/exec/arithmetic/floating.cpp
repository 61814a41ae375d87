#include "exec/arithmetic/extreme.h"
#include "exec/arithmetic/families.h"
#include "exec/arithmetic/rounding.h"
#include "exec/arithmetic/subnormals.h"
#include "exec/lanewise.h"

// IEEE arithmetic in single and double precision. The host computes it; the GPU differs only in
// the NaNs that it gives and in flushing.

namespace warpglass::exec::arithmetic {
namespace {

using ptx::Opcode;
using ptx::Type;

/// Finishes a result. The operands are in the order in which their NaNs take precedence.
template <class... Operands>
float finish(float result, Operands... /*operands*/) {
  return canonical(result);
}

template <class... Operands>
double finish(double result, Operands... operands) {
  return propagate_nan(result, operands...);
}

template <class T>
Word<T> sign_flip(const ptx::Operand& operand) {
  return Word<T>{operand.negated} << (kBits<T> - 1);
}

template <class T>
T flip(T value, Word<T> sign) {
  return std::bit_cast<T>(to_bits(value) ^ sign);
}

template <class T, class Subnormals>
Handler decode_fma(Decoder& decoder) {
  const Word<T> a_sign = sign_flip<T>(decoder.operand(1));
  const Word<T> c_sign = sign_flip<T>(decoder.operand(3));
  if constexpr (std::is_same_v<Subnormals, KeepSubnormals>) {
    if (a_sign == 0 && c_sign == 0) {
      return vectorised(decoder, [](T a, T b, T c) { return finish(std::fma(a, b, c), b, c, a); });
    }
  }
  return vectorised(decoder, [a_sign, c_sign](T a, T b, T c) {
    const T result = Subnormals::apply(kMultiplyAdd, flip(a, a_sign), b, flip(c, c_sign));
    return finish(result, b, c, a);
  });
}

template <class T, class Subnormals>
Handler decode_rounded(Decoder& decoder) {
  static constexpr Subnormals flush;
  switch (decoder.opcode()) {
    case Opcode::Add:
      return vectorised(decoder, [](T a, T b) { return finish(flush(flush(a) + flush(b)), b, a); });
    case Opcode::Sub:
      return vectorised(decoder, [](T a, T b) { return finish(flush(flush(a) - flush(b)), b, a); });
    case Opcode::Mul:
      return vectorised(decoder,
                        [](T a, T b) { return finish(Subnormals::apply(kProduct, a, b), b, a); });
    case Opcode::Div:
      return vectorised(decoder,
                        [](T a, T b) { return finish(Subnormals::apply(kQuotient, a, b), a, b); });
    case Opcode::Rcp:
      return vectorised(decoder,
                        [](T a) { return finish(Subnormals::apply(kQuotient, T{1}, a), a); });
    case Opcode::Sqrt:
      return vectorised(decoder, [](T a) { return finish(std::sqrt(flush(a)), a); });
    case Opcode::Fma:
    case Opcode::Mad: return decode_fma<T, Subnormals>(decoder);
    default: decoder.refuse("it has no form for this type");
  }
}

/// A sum, difference or multiply-add whose last operand is a float, and whose others are halves.
Handler decode_mixed(Decoder& decoder) {
  const FloatFormat format = format_of(decoder.type(1));
  const bool is_half = decoder.type(1) == Type::F16 || decoder.type(1) == Type::BF16;
  const Opcode opcode = decoder.opcode();
  if (!is_half || (opcode != Opcode::Add && opcode != Opcode::Sub && opcode != Opcode::Fma))
    decoder.refuse("it has no form for these types");
  // Widening is exact, but its arithmetic gives a zero the wrong sign when rounding downwards.
  const auto read = [format](uint32_t half) {
    return std::copysign(widen(format, half), (half & format.sign()) != 0 ? -1.0F : 1.0F);
  };
  if (opcode == Opcode::Fma) {
    return lanewise(decoder, [read](uint32_t a, uint32_t b, float c) {
      return canonical(std::fma(read(a), read(b), c));
    });
  }
  return lanewise(decoder, [read, opcode](uint32_t a, float c) {
    return canonical(opcode == Opcode::Add ? read(a) + c : read(a) - c);
  });
}

Handler decode_rounded(Decoder& decoder) {
  const Rounding rounding = take_rounding(decoder).value_or(Rounding::Nearest);
  if (decoder.type() == Type::F32 && decoder.type(1) != Type::None) {
    const Handler handler = with_rounding(decoder, rounding, decode_mixed(decoder));
    return decoder.take("sat") ? with_saturation(decoder, handler) : handler;
  }
  const bool flushes = decoder.take("ftz");
  if (decoder.type() == Type::F64) {
    return with_rounding(decoder, rounding, decode_rounded<double, KeepSubnormals>(decoder));
  }
  const Handler handler = with_rounding(decoder, rounding,
                                        flushes ? decode_rounded<float, FlushSubnormals>(decoder)
                                                : decode_rounded<float, KeepSubnormals>(decoder));
  return decoder.take("sat") ? with_saturation(decoder, handler) : handler;
}

template <class T>
Handler decode_extreme(Decoder& decoder) {
  const Flush flush(sizeof(T) == 4 && decoder.take("ftz"));
  const Extreme extreme(decoder);
  if (sizeof(T) == 4 && decoder.operand_count() == 4) {
    const uint32_t kept = decoder.take("abs") ? kSingle.nan() : UINT32_MAX;
    return lanewise(decoder, [=](uint32_t a, uint32_t b, uint32_t c) {
      const auto read = [&](uint32_t bits) { return flush(to_float(bits & kept)); };
      return canonical(extreme(extreme(read(a), read(b)), read(c)));
    });
  }
  if (!extreme.is_plain()) {
    return lanewise(decoder,
                    [=](float a, float b) { return canonical(extreme(flush(a), flush(b))); });
  }
  if (decoder.opcode() == Opcode::Min) {
    return vectorised(decoder,
                      [flush](T a, T b) { return finish(minimum(flush(a), flush(b)), b, a); });
  }
  return vectorised(decoder,
                    [flush](T a, T b) { return finish(maximum(flush(a), flush(b)), b, a); });
}

/// The hardware adds the changed operand to zero, so a NaN is treated as in any other sum.
template <class T>
Handler decode_sign(Decoder& decoder) {
  const Flush flush(sizeof(T) == 4 && decoder.take("ftz"));
  if (decoder.opcode() == Opcode::Abs) {
    return vectorised(decoder, [flush](T a) { return finish(std::abs(flush(a)), a); });
  }
  return vectorised(decoder, [flush](T a) { return finish(-flush(a), a); });
}

/// The meaning of an operation on floats, for both halves of 64-bit operands.
uint64_t on_both_halves(const auto& meaning, auto... operands) {
  const auto half = [&](unsigned shift) -> uint64_t {
    return to_bits(canonical(meaning(to_float(static_cast<uint32_t>(operands >> shift))...)));
  };
  return half(32) << 32 | half(0);
}

template <class Subnormals>
Handler decode_pair(Decoder& decoder) {
  if (decoder.opcode() == Opcode::Fma) {
    return lanewise(decoder, [](uint64_t a, uint64_t b, uint64_t c) {
      return on_both_halves(
          [](float x, float y, float z) { return Subnormals::apply(kMultiplyAdd, x, y, z); }, a, b,
          c);
    });
  }
  const auto meaning = [opcode = decoder.opcode()](float x, float y) {
    constexpr Subnormals flush;
    if (opcode == Opcode::Mul) return Subnormals::apply(kProduct, x, y);
    return flush(opcode == Opcode::Add ? flush(x) + flush(y) : flush(x) - flush(y));
  };
  return lanewise(decoder, [=](uint64_t a, uint64_t b) { return on_both_halves(meaning, a, b); });
}

}  // namespace

Handler decode_float_pair(Decoder& decoder) {
  const Rounding rounding = take_rounding(decoder).value_or(Rounding::Nearest);
  return with_rounding(decoder, rounding,
                       decoder.take("ftz") ? decode_pair<FlushSubnormals>(decoder)
                                           : decode_pair<KeepSubnormals>(decoder));
}

Handler decode_float(Decoder& decoder) {
  return for_type<float, double>(decoder, decoder.type(), [&]<class T>(T) {
    switch (decoder.opcode()) {
      case Opcode::Min:
      case Opcode::Max: return decode_extreme<T>(decoder);
      case Opcode::Abs:
      case Opcode::Neg: return decode_sign<T>(decoder);
      case Opcode::Copysign:
        return vectorised(decoder, [](T sign, T value) { return std::copysign(value, sign); });
      default: return decode_rounded(decoder);
    }
  });
}

}  // namespace warpglass::exec::arithmetic
