#pragma once

#include "exec/arithmetic/special/functions.h"

namespace warpglass::exec::arithmetic {

/// The single-precision `.approx` instructions, as ptxas builds them around the special function
/// unit: without `.ftz` it scales an operand so that neither it nor the result is subnormal there.
/// A NaN result is not yet canonical. The native tier compiles this code too.
class Approximations {
 public:
  explicit Approximations(bool flushes)
      : flush_(flushes),
        least_(flushes ? 0 : special::kLeastNormal),
        greatest_(flushes ? special::kInfinity : kLargestInvertible),
        least_exponent_(flushes ? -special::kInfinity : -126) {}

  float quotient(float a, float b, bool is_full_range) const {
    const float greatest = is_full_range ? kLargestInvertible : special::kInfinity;
    const float factor = std::abs(b) > greatest ? 0.25F : factor_for(b);
    const float dividend = flush_(flush_(a) * factor);
    const float inverse = special::reciprocal(b * factor);
    return flush_.result(dividend * inverse, 2 * dividend * inverse);
  }
  float reciprocal(float a) const {
    const float factor = std::abs(a) > greatest_ ? 0.25F : factor_for(a);
    return special::reciprocal(a * factor) * factor;
  }
  float root(float a) const {
    return special::root(a * factor_for(a)) * if_subnormal(a, 0x1p-12F, 1);
  }
  float reciprocal_root(float a) const {
    return special::reciprocal_root(a * factor_for(a)) * if_subnormal(a, 0x1p12F, 1);
  }
  float logarithm(float a) const {
    return special::logarithm(a * factor_for(a)) - if_subnormal(a, 24, 0);
  }
  float power_of_two(float a) const {
    const float power = special::power_of_two(a * (a < least_exponent_ ? 0.5F : 1));
    return power * (a < least_exponent_ ? power : 1);
  }

 private:
  static constexpr float kLargestInvertible = 0x1p126F;

  float if_subnormal(float x, float scaled, float otherwise) const {
    return std::abs(x) < least_ ? scaled : otherwise;
  }
  float factor_for(float x) const { return if_subnormal(x, 0x1p24F, 1); }

  Flush flush_;
  float least_;
  float greatest_;
  float least_exponent_;
};

}  // namespace warpglass::exec::arithmetic
