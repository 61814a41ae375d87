#pragma once

#include <array>
#include <cstdint>
#include <type_traits>

#include "exec/decoder.h"

namespace warpglass::exec::arithmetic {

/// A comparison such as `.le` or `.neu`: the set of outcomes for which it holds.
class Relation {
 public:
  explicit Relation(Decoder& decoder) {
    static constexpr std::array<uint32_t, 18> kOutcomes = {
        kEqual,
        kLess | kGreater,
        kLess,
        kLess | kEqual,
        kGreater,
        kGreater | kEqual,
        kLess,
        kLess | kEqual,
        kGreater,
        kGreater | kEqual,
        kUnordered | kEqual,
        kUnordered | kLess | kGreater,
        kUnordered | kLess,
        kUnordered | kLess | kEqual,
        kUnordered | kGreater,
        kUnordered | kGreater | kEqual,
        kLess | kEqual | kGreater,
        kUnordered,
    };
    const auto choice =
        decoder.take_one_of({"eq", "ne", "lt", "le", "gt", "ge", "lo", "ls", "hi", "hs", "equ",
                             "neu", "ltu", "leu", "gtu", "geu", "num", "nan"});
    if (!choice) decoder.refuse("it names no comparison");
    accepted_ = kOutcomes[*choice];
  }

  template <class T>
  bool holds(T a, T b) const {
    uint32_t outcome = a < b ? kLess : kGreater;
    outcome = a == b ? kEqual : outcome;
    if constexpr (std::is_floating_point_v<T>) {
      outcome = __builtin_isunordered(a, b) ? kUnordered : outcome;
    }
    return (outcome & accepted_) != 0;
  }

 private:
  static constexpr uint32_t kLess = 1;
  static constexpr uint32_t kEqual = 2;
  static constexpr uint32_t kGreater = 4;
  static constexpr uint32_t kUnordered = 8;

  uint32_t accepted_;
};

}  // namespace warpglass::exec::arithmetic
