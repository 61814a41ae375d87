#pragma once

#include "exec/arithmetic/float_formats.h"

namespace warpglass::exec::arithmetic {

/// `min` or `max` with its modifiers, for every floating-point type that a float can hold.
class Extreme {
 public:
  explicit Extreme(Decoder& decoder)
      : is_max_(decoder.opcode() == ptx::Opcode::Max),
        keeps_nan_(decoder.take("NaN")),
        multiplies_signs_(decoder.take("xorsign") && decoder.take("abs")) {}

  bool is_plain() const { return !keeps_nan_ && !multiplies_signs_; }

  float operator()(float a, float b) const {
    if (keeps_nan_ && std::isunordered(a, b)) return a + b;
    if (!multiplies_signs_) return choose(a, b);
    return std::copysign(choose(std::abs(a), std::abs(b)), to_float(to_bits(a) ^ to_bits(b)));
  }

 private:
  float choose(float a, float b) const { return is_max_ ? maximum(a, b) : minimum(a, b); }

  bool is_max_;
  bool keeps_nan_;
  bool multiplies_signs_;
};

}  // namespace warpglass::exec::arithmetic
