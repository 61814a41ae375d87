#include "exec/arithmetic/families.h"
#include "exec/arithmetic/special/approximations.h"
#include "exec/lanewise.h"

namespace warpglass::exec::arithmetic {
namespace {

using ptx::Opcode;
using ptx::Type;

/// The hardware's table for this is not known. The result is within an ulp of the truth, and the
/// same on every host, as libm's is not.
double hyperbolic_tangent(double x) {
  // A continued fraction gives the tangent of an eighth of x, which is then doubled three times.
  const double part = (std::abs(x) > 10 ? std::copysign(10.0, x) : x) / 8;
  const double square = part * part;
  const double result = part * (135135 + square * (17325 + square * (378 + square))) /
                        (135135 + square * (62370 + square * (3150 + square * 28)));
  const auto doubled = [](double tangent) { return 2 * tangent / (1 + tangent * tangent); };
  return doubled(doubled(doubled(result)));
}

Handler decode_division(Decoder& decoder, bool is_full_range, bool flushes) {
  return vectorised(decoder, [=, unit = Approximations(flushes)](float a, float b) {
    return canonical(unit.quotient(a, b, is_full_range));
  });
}

Handler decode_single(Decoder& decoder, bool flushes) {
  const Approximations unit(flushes);
  switch (decoder.opcode()) {
    case Opcode::Div: return decode_division(decoder, false, flushes);
    case Opcode::Rcp:
      return vectorised(decoder, [unit](float a) { return canonical(unit.reciprocal(a)); });
    case Opcode::Sqrt:
      return vectorised(decoder, [unit](float a) { return canonical(unit.root(a)); });
    case Opcode::Rsqrt:
      return vectorised(decoder, [unit](float a) { return canonical(unit.reciprocal_root(a)); });
    case Opcode::Lg2:
      return vectorised(decoder, [unit](float a) { return canonical(unit.logarithm(a)); });
    case Opcode::Ex2:
      return vectorised(decoder, [unit](float a) { return canonical(unit.power_of_two(a)); });
    case Opcode::Sin: return vectorised(decoder, [](float a) { return special::sine(a); });
    case Opcode::Cos: return vectorised(decoder, [](float a) { return special::cosine(a); });
    case Opcode::Tanh:
      return vectorised(
          decoder, [](float a) { return canonical(static_cast<float>(hyperbolic_tangent(a))); });
    default: decoder.refuse("it has no approximate form");
  }
}

/// The flushing forms read and write only the upper word of a double.
double approximate_upper_word(double x, bool takes_root) {
  constexpr uint64_t kUpperWord = ~uint64_t{0} << 32;
  constexpr double kLeast = std::numeric_limits<double>::min();
  x = std::abs(x) < kLeast ? std::copysign(0.0, x) : to_double(to_bits(x) & kUpperWord);
  // An even power of two is set aside, so that the rest fits in single precision.
  const int exponent =
      std::isnormal(x) ? (static_cast<int>(to_bits(x) >> 52 & 0x7ff) - 1023) & ~1 : 0;
  const auto power_of_two = [](int power) {
    return to_double(static_cast<uint64_t>(power + 1023) << 52);
  };
  const auto rest = static_cast<float>(x * power_of_two(-exponent));
  const double result = takes_root ? special::reciprocal_root(rest) * power_of_two(-exponent / 2)
                                   : special::reciprocal(rest) * power_of_two(-exponent);
  if (std::abs(result) < kLeast) return std::copysign(0.0, result);
  return to_double((std::isnan(result) ? INT64_MAX : to_bits(result)) & kUpperWord);
}

Handler decode_double(Decoder& decoder, bool flushes) {
  const bool takes_root = decoder.opcode() == Opcode::Rsqrt;
  if (!takes_root && (decoder.opcode() != Opcode::Rcp || !flushes))
    decoder.refuse("it has no form for f64");
  if (flushes)
    return lanewise(decoder, [=](double a) { return approximate_upper_word(a, takes_root); });
  // One step of a third-order iteration refines the estimate.
  return lanewise(decoder, [](double a) {
    if (!(a > 0) || std::isinf(a)) return propagate_nan(1 / std::sqrt(a), a);
    const bool is_subnormal = !std::isnormal(a);
    if (is_subnormal) a *= 0x1p54;
    const double estimate = approximate_upper_word(a, true);
    const double error = std::fma(a, -(estimate * estimate), 1);
    const double refined = std::fma(std::fma(error, 0.375, 0.5), estimate * error, estimate);
    return is_subnormal ? refined * 0x1p27 : refined;
  });
}

Handler decode_halves(Decoder& decoder, bool flushes) {
  const FloatFormat format = format_of(decoder.type());
  const bool is_power = decoder.opcode() == Opcode::Ex2;
  if (format.bits() != 16 || (!is_power && decoder.opcode() != Opcode::Tanh)) {
    decoder.refuse("it has no form for this type");
  }
  return lanewise(decoder, [=](uint32_t a) {
    const auto half = [&](uint32_t bits) {
      const float x = widen(format, bits);
      if (!is_power) return narrow(format, hyperbolic_tangent(x));
      const bool overflows = x >= static_cast<float>(format.bias() + 1);
      const uint32_t power =
          overflows ? format.infinity() : narrow(format, special::power_of_two(x), Rounding::Zero);
      return flushes ? format.flush(power) : power;
    };
    return half(a) | half(a >> 16) << 16;
  });
}

}  // namespace

Handler decode_approximation(Decoder& decoder) {
  const bool flushes = decoder.take("ftz");
  if (decoder.opcode() == Opcode::Div && decoder.type() == Type::F32 && decoder.take("full")) {
    return decode_division(decoder, true, flushes);
  }
  if (!decoder.take("approx")) decoder.refuse("it needs .approx");
  if (decoder.type() == Type::F32) return decode_single(decoder, flushes);
  return decoder.type() == Type::F64 ? decode_double(decoder, flushes)
                                     : decode_halves(decoder, flushes);
}

}  // namespace warpglass::exec::arithmetic
