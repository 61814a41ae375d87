#include "exec/arithmetic/extreme.h"
#include "exec/arithmetic/families.h"
#include "exec/lanewise.h"

// Arithmetic on f16 and bf16. Both halves of a register are always computed: whoever reads an
// unpacked result ignores the upper one.

namespace warpglass::exec::arithmetic {
namespace {

using ptx::Opcode;

/// The NaN that a bulk tensor copy writes beyond a tensor's bounds, and that `.oob` turns to zero.
constexpr uint32_t kOutOfBoundsNan = 0x7ff7;

template <class Meaning, class... Words>
uint32_t on_halves(const Meaning& meaning, Words... words) {
  return meaning((words & 0xffff)...) | meaning((words >> 16)...) << 16;
}

/// A half's way into and out of a float, with the modifiers that apply on the way.
class Modifiers {
 public:
  explicit Modifiers(Decoder& decoder)
      : format_(format_of(decoder.type())),
        flushes_(decoder.take("ftz")),
        saturates_(decoder.take("sat")),
        rectifies_(decoder.take("relu")) {}

  bool are_absent() const { return !flushes_ && !saturates_ && !rectifies_; }
  float read(uint32_t half) const { return widen(format_, flushes_ ? format_.flush(half) : half); }

  uint32_t write(double value) const {
    if (saturates_) value = saturate(value);
    if (rectifies_ && value <= 0) value = 0;
    const uint32_t half = narrow(format_, value);
    // What counts is whether it would be subnormal even with all its digits.
    const bool is_tiny = (narrow(format_, 2 * value) & format_.nan()) < 2 * format_.least_normal();
    return flushes_ && is_tiny ? half & format_.sign() : half;
  }

 private:
  FloatFormat format_;
  bool flushes_;
  bool saturates_;
  bool rectifies_;
};

/// The product of two halves is exact in double precision.
double multiply_add(double a, double b, double c) { return sum_rounded_to_odd(a * b, c); }

/// Rounded to odd once more, since narrowing a float vectorises and narrowing a double does not.
float single_rounded_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  const uint64_t above = to_bits(std::abs(value)) - to_bits(std::abs(double{nearest}));
  const auto overshot = static_cast<uint32_t>(above >> 63);
  const auto is_inexact = static_cast<uint32_t>((above | -above) >> 63);
  return std::isnan(nearest) ? nearest : to_float((to_bits(nearest) - overshot) | is_inexact);
}

uint32_t sign_flips(const ptx::Operand& operand) { return operand.negated ? 0x8000'8000 : 0; }

/// A float has more than twice the digits of a half, so rounding a sum or product twice is safe.
template <FloatFormat kFormat>
Handler decode_plain(Decoder& decoder) {
  if (decoder.opcode() == Opcode::Fma) {
    const uint32_t a_signs = sign_flips(decoder.operand(1));
    const uint32_t c_signs = sign_flips(decoder.operand(3));
    return vectorised(decoder, [=](uint32_t a, uint32_t b, uint32_t c) {
      const auto fma = [](uint32_t x, uint32_t y, uint32_t z) {
        const double sum = multiply_add(widen(kFormat, x), widen(kFormat, y), widen(kFormat, z));
        return narrow(kFormat, single_rounded_to_odd(sum));
      };
      return on_halves(fma, a ^ a_signs, b, c ^ c_signs);
    });
  }
  const Opcode opcode = decoder.opcode();
  const uint32_t b_signs = opcode == Opcode::Sub ? 0x8000'8000 : 0;
  const uint32_t multiplies = opcode == Opcode::Mul ? UINT32_MAX : 0;
  return vectorised(decoder, [=](uint32_t a, uint32_t b) {
    const auto operation = [&](uint32_t x, uint32_t y) {
      const uint32_t sum = to_bits(widen(kFormat, x) + widen(kFormat, y));
      const uint32_t product = to_bits(widen(kFormat, x) * widen(kFormat, y));
      return narrow(kFormat, to_float((product & multiplies) | (sum & ~multiplies)));
    };
    return on_halves(operation, a, b ^ b_signs);
  });
}

Handler decode_rounded(Decoder& decoder) {
  decoder.take("rn");
  const Opcode opcode = decoder.opcode();
  const Modifiers half(decoder);
  const bool zeroes_out_of_bounds = opcode == Opcode::Fma && decoder.take("oob");
  if (half.are_absent() && !zeroes_out_of_bounds) {
    return format_of(decoder.type()) == kHalf ? decode_plain<kHalf>(decoder)
                                              : decode_plain<kBfloat>(decoder);
  }
  if (opcode == Opcode::Fma) {
    const auto fma = [=](uint32_t x, uint32_t y, uint32_t z) -> uint32_t {
      const auto is_outside = [](uint32_t factor) { return (factor & 0x7fff) == kOutOfBoundsNan; };
      if (zeroes_out_of_bounds && (is_outside(x) || is_outside(y))) return 0;
      return half.write(multiply_add(half.read(x), half.read(y), half.read(z)));
    };
    return lanewise(decoder,
                    [fma, a_signs = sign_flips(decoder.operand(1)),
                     c_signs = sign_flips(decoder.operand(3))](uint32_t a, uint32_t b, uint32_t c) {
                      return on_halves(fma, a ^ a_signs, b, c ^ c_signs);
                    });
  }
  const auto operation = [=](uint32_t x, uint32_t y) {
    const double a = half.read(x);
    const double b = half.read(y);
    return half.write(opcode == Opcode::Mul ? a * b : opcode == Opcode::Add ? a + b : a - b);
  };
  return lanewise(decoder, [=](uint32_t a, uint32_t b) { return on_halves(operation, a, b); });
}

Handler decode_extreme(Decoder& decoder) {
  const auto choose = [half = Modifiers(decoder), extreme = Extreme(decoder)](uint32_t x,
                                                                              uint32_t y) {
    return half.write(extreme(half.read(x), half.read(y)));
  };
  return lanewise(decoder, [=](uint32_t a, uint32_t b) { return on_halves(choose, a, b); });
}

Handler decode_sign(Decoder& decoder) {
  const auto change = [half = Modifiers(decoder),
                       negates = decoder.opcode() == Opcode::Neg](uint32_t x) {
    return half.write(negates ? -half.read(x) : std::abs(half.read(x)));
  };
  return lanewise(decoder, [=](uint32_t a) { return on_halves(change, a); });
}

}  // namespace

Handler decode_half(Decoder& decoder) {
  if (format_of(decoder.type()).bits() != 16) decoder.refuse("it has no form for this type");
  switch (decoder.opcode()) {
    case Opcode::Add:
    case Opcode::Sub:
    case Opcode::Mul:
    case Opcode::Fma: return decode_rounded(decoder);
    case Opcode::Min:
    case Opcode::Max: return decode_extreme(decoder);
    case Opcode::Abs:
    case Opcode::Neg: return decode_sign(decoder);
    default: decoder.refuse("it has no form for this type");
  }
}

}  // namespace warpglass::exec::arithmetic
