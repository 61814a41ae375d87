#pragma once

#include <array>
#include <cstdint>

#include "ptx/types.h"

// The arithmetic of a matrix product. It works on tiles: the 32 words of a register across a warp,
// which are 8 lines of 16 bytes. A line is part of a row of A or D, or of a column of B.

namespace warpglass::exec::arithmetic {

/// What is fixed in one instruction's product of 16 rows: D = A × B + C.
struct TileProduct {
  ptx::Type a_type{};
  ptx::Type b_type{};
  ptx::Type c_type{};
  ptx::Type d_type{};
  unsigned depth_tiles = 0;   ///< Of B. A sparse A has half as many.
  unsigned column_tiles = 0;  ///< Of eight columns each.
  bool is_sparse = false;
  unsigned selector = 0;  ///< Which lanes of four hold the metadata.
  bool negates = false;
  bool saturates = false;
  bool counts_differences = false;  ///< For single bits: `.xor`, as opposed to `.and`.

  /// How many the terms keep when they are aligned. With fewer than a float has, so does the sum.
  unsigned fraction_bits = 25;
  /// If not 0, the product is made of two, which take turns at runs of so many values of k.
  unsigned split_run = 0;
  /// It is made of f16 products that start from zero, and C is added afterwards.
  bool is_made_of_halves = false;
  bool may_use_f16c = false;  ///< The host's instruction that widens f16.
};

struct TileOperands {
  /// The upper eight rows, the lower, and then the same further along k.
  std::array<const uint32_t*, 4> a{};
  const uint32_t* metadata = nullptr;
  /// All the tiles along k for the first eight columns, then for the next, and so on.
  const uint32_t* const* b = nullptr;
  /// The registers of each eight columns in turn. Null stands for zeros. D may be C itself.
  const uint32_t* const* c = nullptr;
  uint32_t* const* d = nullptr;
};

using MultiplyTiles = void (*)(const TileProduct& product, const TileOperands& operands);

/// For factors of up to 32 bits.
MultiplyTiles tile_multiplier(const TileProduct& product);

}  // namespace warpglass::exec::arithmetic
