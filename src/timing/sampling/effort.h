#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace warpglass::timing {

/// What some blocks ask of a GPU. Each figure is very roughly in cycles of one unit. They are not
/// turned into a time: they only tell which blocks are alike, and which to time.
struct Effort {
  enum Figure : size_t {
    Instructions,
    Span,     ///< What each block's longest warp would take alone.
    Sectors,  ///< Of global memory, less those touched a moment before.
    Spread,   ///< The same, each weighted by the logarithm of its distance from the last.
    Passes,   ///< Through shared memory's banks and the first cache.
    Hottest,  ///< The atomics on the one sector that has most.
    /// Accesses and slow arithmetic with arbitrary weights, which tell one path from another.
    Mix,
    OtherMix
  };
  static constexpr size_t kFigures = 8;

  std::array<double, kFigures> figures{};
  double longest_span = 0;  ///< Of one block.
  uint64_t digest = 0;      ///< Of every branch taken and every watched address.

  double& operator[](size_t figure) { return figures[figure]; }
  double operator[](size_t figure) const { return figures[figure]; }

  void add(const Effort& other, double factor = 1) {
    for (size_t figure = 0; figure < kFigures; ++figure) figures[figure] += other[figure] * factor;
  }
};

}  // namespace warpglass::timing
