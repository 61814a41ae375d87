#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include "exec/arithmetic/host_types.h"

// Floating-point formats as the GPU treats them. Nothing here branches on a value or calls the C
// library, so it vectorises and gives the same bits on every host.

namespace warpglass::exec::arithmetic {

enum class Rounding : uint32_t { Nearest, Zero, Down, Up, NearestAway };

struct FloatFormat {
  uint32_t exponent_bits;
  uint32_t fraction_bits;

  constexpr bool operator==(const FloatFormat&) const = default;
  constexpr uint32_t bits() const { return 1 + exponent_bits + fraction_bits; }
  constexpr uint32_t bias() const { return (1U << (exponent_bits - 1)) - 1; }
  constexpr uint32_t sign() const { return 1U << (exponent_bits + fraction_bits); }
  constexpr uint32_t nan() const { return sign() - 1; }
  constexpr uint32_t least_normal() const { return 1U << fraction_bits; }
  constexpr uint32_t one() const { return bias() << fraction_bits; }
  /// The first magnitude that is not finite. E4M3 has no infinity, so there it is the NaN.
  /// Narrower formats have neither, and no magnitude comes up to this.
  constexpr uint32_t infinity() const {
    return exponent_bits < 4 ? sign() : exponent_bits == 4 ? nan() : sign() - least_normal();
  }
  constexpr uint32_t flush(uint32_t value) const {
    return (value & nan()) < least_normal() ? value & sign() : value;
  }
};

inline constexpr FloatFormat kHalf{5, 10};
inline constexpr FloatFormat kBfloat{8, 7};
inline constexpr FloatFormat kTensorFloat{8, 10};
inline constexpr FloatFormat kSingle{8, 23};
inline constexpr FloatFormat kE4M3{4, 3};
inline constexpr FloatFormat kE5M2{5, 2};
inline constexpr FloatFormat kE3M2{3, 2};
inline constexpr FloatFormat kE2M3{2, 3};
inline constexpr FloatFormat kE2M1{2, 1};

/// Of each element, for any floating-point type but f64.
constexpr FloatFormat format_of(ptx::Type type) {
  using enum ptx::Type;
  if (type == F16 || type == F16x2) return kHalf;
  if (type == BF16 || type == BF16x2) return kBfloat;
  if (type == E4M3 || type == E4M3x2) return kE4M3;
  if (type == E5M2 || type == E5M2x2) return kE5M2;
  if (type == E3M2 || type == E3M2x2) return kE3M2;
  if (type == E2M3 || type == E2M3x2) return kE2M3;
  if (type == E2M1 || type == E2M1x2) return kE2M1;
  return type == TF32 ? kTensorFloat : kSingle;
}

inline uint32_t to_bits(float value) { return std::bit_cast<uint32_t>(value); }
inline uint64_t to_bits(double value) { return std::bit_cast<uint64_t>(value); }
inline float to_float(uint32_t bits) { return std::bit_cast<float>(bits); }
inline double to_double(uint64_t bits) { return std::bit_cast<double>(bits); }

/// Single precision has one NaN, whatever the operands' were.
inline float canonical(float value) { return std::isnan(value) ? to_float(kSingle.nan()) : value; }

/// What an invalid operation gives in double precision.
inline constexpr uint64_t kInvalidDouble = 0xfff8'0000'0000'0000;

inline double quieted(double nan) { return to_double(to_bits(nan) | uint64_t{1} << 51); }

/// Double precision passes on the first NaN among the operands, given in order of precedence.
inline double propagate_nan(double result, double first, double second = 0, double third = 0) {
  double nan = std::isnan(third) ? third : to_double(kInvalidDouble);
  nan = std::isnan(second) ? second : nan;
  nan = std::isnan(first) ? first : nan;
  return std::isnan(result) ? quieted(nan) : result;
}

/// What `.ftz` does, or without it nothing.
class Flush {
 public:
  explicit Flush(bool enabled) : limit_(enabled ? std::numeric_limits<float>::min() : 0) {}
  float operator()(float value) const {
    return std::abs(value) < limit_ ? std::copysign(0.0F, value) : value;
  }
  double operator()(double value) const { return value; }

  /// A result is flushed if it would be subnormal even with all its digits. The same operation on
  /// doubled operands shows that.
  float result(float value, float doubled) const {
    return std::abs(doubled) < 2 * limit_ ? std::copysign(0.0F, value) : (*this)(value);
  }

 private:
  float limit_;
};

/// Clamps to [+0, 1]; a NaN becomes zero.
template <class Float>
Float saturate(Float value) {
  return value > 0 ? (value < 1 ? value : 1) : 0;
}

/// The exact value of the low bits, in a format narrower than single precision.
inline float widen(FloatFormat format, uint32_t bits) {
  const uint32_t magnitude = bits & format.nan();
  const uint32_t sign = bits << (32 - format.bits()) & kSingle.sign();
  const uint32_t aligned = magnitude << (kSingle.fraction_bits - format.fraction_bits);
  const uint32_t rebias = (kSingle.bias() - format.bias()) << kSingle.fraction_bits;
  // A subnormal is its fraction under the least normal exponent, less the implicit one.
  const uint32_t least_normal = rebias + kSingle.least_normal();
  const uint32_t subnormal = to_bits(to_float(aligned + least_normal) - to_float(least_normal));
  const uint32_t finite = magnitude < format.least_normal() ? subnormal : aligned + rebias;
  return to_float(sign | (magnitude < format.infinity() ? finite : aligned | kSingle.infinity()));
}

/// Rounds a float or a double to a narrower format. Any NaN becomes the format's canonical one.
template <class Float>
uint32_t narrow(FloatFormat format, Float value, Rounding rounding = Rounding::Nearest) {
  using Bits = Word<Float>;
  constexpr Bits kFraction = std::numeric_limits<Float>::digits - 1;
  constexpr Bits kBias = std::numeric_limits<Float>::max_exponent - 1;
  constexpr Bits kInfinity = (2 * kBias + 1) << kFraction;
  const Bits negative = to_bits(value) >> (kBits<Bits> - 1);
  const Bits magnitude = to_bits(std::abs(value));

  const Bits exponent = std::max<Bits>(magnitude >> kFraction, 1);
  const Bits significand = magnitude - ((exponent - 1) << kFraction);
  const Bits least_exponent = kBias - format.bias() + 1;
  const Bits kept_exponent = std::max(exponent, least_exponent);
  const Bits dropped =
      std::min(kFraction - format.fraction_bits + kept_exponent - exponent, kFraction + 2);

  // Choices are masks, all ones or zero, because the vectoriser handles those best.
  const Bits ties_to_even = -Bits{rounding == Rounding::Nearest};
  const Bits ties_away = -Bits{rounding == Rounding::NearestAway};
  const Bits outward = (-Bits{rounding == Rounding::Down} & -negative) |
                       (-Bits{rounding == Rounding::Up} & (negative - 1));
  const Bits unit = Bits{1} << dropped;
  const Bits increment = (ties_to_even & (unit / 2 - 1 + (significand >> dropped & 1))) |
                         (ties_away & unit / 2) | (outward & (unit - 1));
  const Bits rounded = ((kept_exponent - least_exponent) << format.fraction_bits) +
                       ((significand + increment) >> dropped);

  const Bits limit = format.infinity() - 1 - (ties_to_even | ties_away | outward);
  const Bits result = magnitude == kInfinity ? format.infinity() : std::min(rounded, limit);
  return magnitude > kInfinity ? format.nan() : result | (-negative & format.sign());
}

/// The sum rounded to odd, which can be rounded again to a narrower format without harm.
inline double sum_rounded_to_odd(double a, double b) {
  const double sum = a + b;
  const double b_part = sum - a;
  const double error = (a - (sum - b_part)) + (b - b_part);
  const uint64_t overshot = (to_bits(error) ^ to_bits(sum)) >> 63;
  return std::abs(error) > 0 ? to_double((to_bits(sum) - overshot) | 1) : sum;
}

/// `min` and `max`: -0 is less than +0, and a NaN is ignored unless both are.
template <class Float>
Float minimum(Float a, Float b) {
  const auto either_sign = std::bit_cast<Float>(to_bits(a) | to_bits(b));
  const Float least = a == b ? either_sign : a < b ? a : b;
  return std::isnan(b) ? a : least;
}

template <class Float>
Float maximum(Float a, Float b) {
  return -minimum(-a, -b);
}

}  // namespace warpglass::exec::arithmetic
