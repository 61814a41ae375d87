#include "exec/arithmetic/matrix/fragment.h"

#include <fmt/core.h>

#include <array>

namespace warpglass::exec::arithmetic {
namespace {

using ptx::Type;

/// The unit of every layout is a tile of eight lines, each held by four neighbouring lanes.
constexpr unsigned kTileLines = 8;
constexpr unsigned kLanesPerLine = 4;

template <class Place>
void fill(Fragment& fragment, unsigned per_lane, Place place) {
  for (unsigned index = 0; index < per_lane; ++index) {
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      const auto [row, column] = place(index, lane);
      fragment.cells.push_back({static_cast<uint8_t>(row), static_cast<uint8_t>(column)});
    }
  }
}

/// A factor's lines are the rows of A or the columns of B.
void place_factor(Fragment& fragment, Role role) {
  const unsigned lines = role == Role::A ? fragment.rows : fragment.columns;
  const unsigned depth = role == Role::A ? fragment.columns : fragment.rows;
  const unsigned per_register = fragment.per_register();
  const unsigned tile_depth = kLanesPerLine * per_register;
  const unsigned tiles_deep = depth / tile_depth;
  // The factor that the hardware takes as its first has two tiles side by side before going deeper.
  const unsigned abreast = lines == 32 || (role == Role::A && lines == 16) ? 2 : 1;
  fill(fragment, lines * depth / kWarpSize, [&](unsigned index, unsigned lane) {
    const unsigned tile = index / per_register;
    const unsigned line_tile = tile % abreast + tile / (abreast * tiles_deep) * abreast;
    const unsigned line = line_tile * kTileLines + lane / kLanesPerLine;
    const unsigned k = tile / abreast % tiles_deep * tile_depth +
                       lane % kLanesPerLine * per_register + index % per_register;
    return role == Role::A ? std::pair(line, k) : std::pair(k, line);
  });
}

void place_accumulator(Fragment& fragment) {
  const bool is_transposed = fragment.columns == 32;
  const unsigned tiles_high = (is_transposed ? fragment.columns : fragment.rows) / kTileLines;
  fill(fragment, fragment.rows * fragment.columns / kWarpSize, [&](unsigned index, unsigned lane) {
    const unsigned tile = index / 2;
    const unsigned line = tile % tiles_high * kTileLines + lane / kLanesPerLine;
    const unsigned along = tile / tiles_high * kTileLines + lane % kLanesPerLine * 2 + index % 2;
    return is_transposed ? std::pair(along, line) : std::pair(line, along);
  });
}

}  // namespace

Shape take_shape(Decoder& decoder) {
  static constexpr std::array<std::array<unsigned, 2>, 5> kSides = {
      {{8, 8}, {16, 8}, {16, 16}, {8, 32}, {32, 8}}};
  for (const auto& [m, n] : kSides) {
    for (unsigned k = 4; k <= 256; k *= 2) {
      if (decoder.take(fmt::format("m{}n{}k{}", m, n, k))) return {m, n, k};
    }
  }
  decoder.refuse("it names no known shape");
}

Layout take_layout(Decoder& decoder) {
  const auto layout = decoder.take_one_of({"row", "col"});
  if (!layout) decoder.refuse("it needs .row or .col");
  return static_cast<Layout>(*layout);
}

Fragment fragment_of(Decoder& decoder, Role role, Shape shape, Type type) {
  const unsigned depth = type == Type::B1 ? shape.k / 32 : shape.k;
  Fragment fragment{.element_bits = type == Type::B1 ? 32 : bits_of(type),
                    .rows = role == Role::B ? depth : shape.m,
                    .columns = role == Role::A ? depth : shape.n};
  const unsigned bits = fragment.element_bits;
  const bool fits = role == Role::Accumulator
                        ? bits >= 16
                        : bits >= 4 && depth >= kLanesPerLine * fragment.per_register() &&
                              depth * bits <= (bits == 64 ? 1024 : 512);
  if (!fits || bits > 64) decoder.refuse("its shape and type do not go together");
  if (role == Role::Accumulator) {
    place_accumulator(fragment);
  } else {
    place_factor(fragment, role);
  }
  return fragment;
}

Fragment quad_pair_fragment(Role role, Layout layout, Type type) {
  Fragment fragment{.element_bits = bits_of(type),
                    .rows = role == Role::B ? 4 : kWarpSize,
                    .columns = role == Role::A ? 4 : kWarpSize};
  fill(fragment, role == Role::Accumulator ? 8 : 4, [&](unsigned index, unsigned lane) {
    const unsigned product = lane / 4 % 4 * 8;
    const unsigned first_line = product + lane / 16 * 4;
    if (role == Role::Accumulator) {
      if (type == Type::F16) return std::pair(first_line + lane % 4, product + index);
      return std::pair(first_line + (lane & 1) + (index & 2), product + (index & 5) + (lane & 2));
    }
    const bool holds_a_line = (role == Role::A) == (layout == Layout::RowMajor);
    const unsigned line = first_line + (holds_a_line ? lane % 4 : index);
    const unsigned k = holds_a_line ? index : lane % 4;
    return role == Role::A ? std::pair(line, k) : std::pair(k, line);
  });
  return fragment;
}

}  // namespace warpglass::exec::arithmetic
