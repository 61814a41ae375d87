#pragma once

#include "exec/arithmetic/float_formats.h"
#include "exec/arithmetic/special/tables.h"

// What an H100's special function unit computes, bit for bit. It flushes subnormals, both ways.

namespace warpglass::exec::arithmetic::special {

inline constexpr int32_t kFractionBits = 23;
inline constexpr int32_t kFraction = (1 << kFractionBits) - 1;
inline constexpr int32_t kBias = 127;
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
inline constexpr float kLeastNormal = std::numeric_limits<float>::min();
inline constexpr auto kNan = std::bit_cast<float>(kSingle.nan());

inline int32_t fraction_of(float x) { return static_cast<int32_t>(to_bits(x)) & kFraction; }
inline int32_t exponent_of(float x) {
  return static_cast<int32_t>(to_bits(x) >> kFractionBits & 0xff) - kBias;
}

/// `digits` lies between 2^23 and 2^24, both included, and the result near two to the `exponent`.
inline float compose(int32_t exponent, int32_t digits) {
  return to_float(((exponent + kBias - 1) << kFractionBits) + digits);
}
/// Of what `compose` made of an exponent that may be too low.
inline float without_underflow(float composed) {
  return static_cast<int32_t>(to_bits(composed)) > kFraction ? composed : 0;
}

inline double exact_value(Interpolated sum) { return sum.upper * 0x1p-26 + sum.lower * 0x1p-40; }
inline float truncated(double value) {
  return static_cast<float>(to_double(to_bits(value) & ~uint64_t{0} << 29));
}

// Each function starts from a form for ordinary arguments, where argument and result are normal.

inline float ordinary_reciprocal_magnitude(float x) {
  return compose(-1 - exponent_of(x), kReciprocalTable(fraction_of(x) << 1).upper >> 2);
}

inline float reciprocal(float x) {
  float result = without_underflow(ordinary_reciprocal_magnitude(x));
  result = std::abs(x) < kLeastNormal ? kInfinity : result;
  return std::isnan(x) ? kNan : std::copysign(result, x);
}

/// The tables of roots span two octaves.
inline int32_t root_position(float x) {
  return (exponent_of(x) & 1) << kFractionBits | fraction_of(x);
}

inline float ordinary_reciprocal_root(float x) {
  const int32_t position = root_position(x);
  const int32_t digits = kReciprocalRootTable(position).upper >> 2;
  return compose(-1 - (exponent_of(x) >> 1), position == 0 ? 2 << kFractionBits : digits);
}

inline float reciprocal_root(float x) {
  float result = ordinary_reciprocal_root(x);
  result = x == kInfinity ? 0 : result;
  result = x > 0 ? result : kNan;
  return std::abs(x) < kLeastNormal ? std::copysign(kInfinity, x) : result;
}

inline float ordinary_root(float x) {
  return compose(exponent_of(x) >> 1, kRootTable(root_position(x)).upper >> 3);
}

inline float root(float x) {
  float result = ordinary_root(x);
  result = x == kInfinity ? x : result;
  result = x > 0 ? result : kNan;
  return std::abs(x) < kLeastNormal ? std::copysign(0.0F, x) : result;
}

inline float ordinary_power_of_two(float x) {
  const auto magnitude = static_cast<int32_t>(std::abs(x) * 0x1p23F);
  // A negative argument is only complemented, unless it is whole.
  const int32_t negated = (magnitude & kFraction) == 0 ? -magnitude : ~magnitude;
  const int32_t fixed = x < 0 ? negated : magnitude;
  return compose(fixed >> kFractionBits, kPowerTable(fixed & kFraction).upper >> 3);
}

inline float power_of_two(float x) {
  const float bounded = std::abs(x) < 128 ? x : std::copysign(128.0F, x);
  const float result = without_underflow(ordinary_power_of_two(bounded));
  return std::isnan(x) ? kNan : result;
}

inline float logarithm(float x) {
  const int32_t exponent = exponent_of(x);
  // It keeps 36 fraction bits, and only complements a negative sum.
  Interpolated fraction = kLogarithmTable(fraction_of(x));
  fraction.lower = (fraction.lower & ~15) + (exponent < 0 ? 16 : 0);
  float result = truncated(exponent + exact_value(fraction));
  result = x == 1 ? 0 : result;
  result = x == kInfinity ? x : result;
  result = x > 0 ? result : kNan;
  return std::abs(x) < kLeastNormal ? -kInfinity : result;
}

/// An angle is scaled to turns in single precision, towards zero, and then cut to 25 bits.
inline int32_t phase_of(float radians) {
  constexpr double kTurnsPerRadian = 0.15915493667125702F;
  const float turns = truncated(std::abs(radians) * kTurnsPerRadian);
  return turns < 0x1p23F ? static_cast<int32_t>((turns - std::floor(turns)) * 0x1p25F) : 0;
}

inline float sine_of_phase(int32_t phase) {
  const int32_t position = ((phase >> kFractionBits & 1) != 0 ? ~phase : phase) & kFraction;
  const float magnitude = truncated(exact_value(kSineTable(position)));
  return (phase >> (kFractionBits + 1) & 1) != 0 ? -magnitude : magnitude;
}

inline float sine(float radians) {
  const float result =
      to_float(to_bits(sine_of_phase(phase_of(radians))) ^ (to_bits(radians) & kSingle.sign()));
  return std::abs(radians) < kInfinity ? result : kNan;
}

inline float cosine(float radians) {
  const float result = sine_of_phase(phase_of(radians) + (1 << kFractionBits));
  return std::abs(radians) < kInfinity ? result : kNan;
}

}  // namespace warpglass::exec::arithmetic::special
