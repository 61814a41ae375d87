#pragma once

#include "exec/arithmetic/float_formats.h"

namespace warpglass::exec::arithmetic {

/// The two ways to treat subnormals. `apply` takes an operation that is linear in its first
/// operand and in its addend, if it has one.
struct KeepSubnormals {
  template <class T>
  T operator()(T value) const {
    return value;
  }
  template <class Operation, class T>
  static T apply(Operation operation, T a, T b, T addend = 0) {
    return operation(a, b, addend);
  }
};

struct FlushSubnormals {
  float operator()(float value) const { return Flush(true)(value); }

  template <class Operation>
  static float apply(Operation operation, float a, float b, float addend = 0) {
    const Flush flush(true);
    return flush.result(operation(flush(a), flush(b), flush(addend)),
                        operation(2 * flush(a), flush(b), 2 * flush(addend)));
  }
};

inline constexpr auto kProduct = [](auto a, auto b, auto /*addend*/) { return a * b; };
inline constexpr auto kQuotient = [](auto a, auto b, auto /*addend*/) { return a / b; };
inline constexpr auto kMultiplyAdd = [](auto a, auto b, auto c) { return std::fma(a, b, c); };

}  // namespace warpglass::exec::arithmetic
