#pragma once

#include <array>
#include <cstdint>

namespace warpglass::exec::arithmetic {

inline constexpr unsigned kTileLines = 8;

/// The 32 lanes of a register, read as one array, are 8 lines of 8 halves.
using Line [[gnu::vector_size(16), gnu::may_alias, gnu::aligned(2)]] = uint16_t;

/// `from` may be `to`.
inline void transpose_tile(const void* from, void* to) {
  Line lines[kTileLines];  // NOLINT(modernize-avoid-c-arrays): a template would drop the attributes
#pragma GCC unroll 8
  for (size_t i = 0; i < kTileLines; ++i) lines[i] = static_cast<const Line*>(from)[i];
  // Three perfect shuffles exchange the digits of row and column.
#pragma GCC unroll 3
  for (unsigned round = 0; round < 3; ++round) {
    Line next[kTileLines];  // NOLINT(modernize-avoid-c-arrays)
#pragma GCC unroll 4
    for (size_t i = 0; i < kTileLines / 2; ++i) {
      next[2 * i] = __builtin_shufflevector(lines[i], lines[i + 4], 0, 8, 1, 9, 2, 10, 3, 11);
      next[2 * i + 1] = __builtin_shufflevector(lines[i], lines[i + 4], 4, 12, 5, 13, 6, 14, 7, 15);
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < kTileLines; ++i) lines[i] = next[i];
  }
#pragma GCC unroll 8
  for (size_t i = 0; i < kTileLines; ++i) static_cast<Line*>(to)[i] = lines[i];
}

}  // namespace warpglass::exec::arithmetic
