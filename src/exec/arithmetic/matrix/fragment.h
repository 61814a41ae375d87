#pragma once

#include <cstdint>
#include <vector>

#include "exec/decoder.h"

// How the elements of a matrix are spread over the registers of a warp. PTX documents this for
// `mma`; for `wmma` it is what an H100 does, on which programs rely all the same.

namespace warpglass::exec::arithmetic {

struct Shape {
  unsigned m = 0;
  unsigned n = 0;
  unsigned k = 0;
};

/// From a modifier such as `.m16n8k16`.
Shape take_shape(Decoder& decoder);

enum class Layout { RowMajor, ColumnMajor };
Layout take_layout(Decoder& decoder);

enum class Role { A, B, Accumulator };

struct Cell {
  uint8_t row;
  uint8_t column;
};

struct Fragment {
  /// Single bits move and multiply a word at a time, so for b1 an element is a word.
  unsigned element_bits = 32;
  unsigned rows = 0;
  unsigned columns = 0;
  /// For each element, ordered by register, then by position in the register, then by lane.
  std::vector<Cell> cells;

  unsigned per_register() const { return element_bits >= 32 ? 1 : 32 / element_bits; }
  unsigned registers() const { return cells.size() / kWarpSize / per_register(); }
  Width width() const { return element_bits == 64 ? Width::Bits64 : Width::Bits32; }
};

/// `wmma` gives each f16 factor eight registers; those beyond `Fragment::registers` are copies.
inline constexpr unsigned kWmmaHalfRegisters = 8;

/// Refuses the instruction if the type does not fill a warp's registers at this shape.
Fragment fragment_of(Decoder& decoder, Role role, Shape shape, ptx::Type type);

/// For Volta's `mma.m8n8k4` on f16, in which each group of eight lanes has a product of its own.
/// They are laid along the diagonal of one product of 32 rows and columns.
Fragment quad_pair_fragment(Role role, Layout layout, ptx::Type type);

}  // namespace warpglass::exec::arithmetic
