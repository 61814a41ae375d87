#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "ptx/types.h"

// The arithmetic of a matrix product, apart from where its operands are kept.

namespace warpglass::exec::arithmetic {

/// The operands of C += A × B, as the bits of their elements. `a[k][m]` times `b[k][n]` is added
/// to `c[n][m]`, so that neighbouring rows of the result make a vector.
template <class Bits>
struct Matrices {
  static constexpr unsigned kMaxSide = 32;
  static constexpr unsigned kMaxDepth = 512 / sizeof(Bits);
  using Line = std::array<Bits, kMaxSide>;

  alignas(64) std::array<Line, kMaxDepth> a;
  alignas(64) std::array<Line, kMaxDepth> b;
  alignas(64) std::array<Line, kMaxSide> c;
};

/// Stands in A for an element that a sparse matrix leaves out. Unlike a zero, it makes no NaN of an
/// infinity. No factor has these bits, since those of tf32 are shifted down when read.
inline constexpr uint32_t kAbsentElement = 0x8000'0000;

struct Product {
  unsigned rows = 0;
  unsigned columns = 0;
  unsigned depth = 0;
  ptx::Type a_type{};
  ptx::Type b_type{};
  ptx::Type c_type{};
  ptx::Type d_type{};
  /// The values of k, in groups that the hardware sums with one rounding each.
  std::vector<std::vector<uint8_t>> passes;
  bool saturates = false;
  bool counts_differences = false;  ///< For single bits: `.xor`, as opposed to `.and`.
};

template <class Bits>
using Multiply = void (*)(const Product& product, Matrices<Bits>& matrices);

/// For f16, bf16, tf32 and 8-bit floats, on 16 or 32 rows.
Multiply<uint32_t> float_multiplier();
Multiply<uint32_t> integer_multiplier();
Multiply<uint64_t> double_multiplier();

void multiply_bits(const Product& product, Matrices<uint32_t>& matrices);
/// The four 8 × 8 blocks on the diagonal, which GPUs since Volta compute with ordinary FMAs.
void multiply_quad_pairs(const Product& product, Matrices<uint32_t>& matrices);

}  // namespace warpglass::exec::arithmetic
