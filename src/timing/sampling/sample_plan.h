#pragma once

#include <span>
#include <vector>

#include "timing/sampling/effort.h"

namespace warpglass::timing {

/// Consecutive slices of a grid.
struct SliceRange {
  size_t begin = 0;
  size_t end = 0;

  size_t size() const { return end - begin; }
  bool operator==(const SliceRange&) const = default;
};

/// Slices that are not timed. They are charged as so many of the slices of two timed windows.
struct Gap {
  struct Likeness {
    SliceRange window;
    double slices = 0;
  };

  SliceRange slices;
  Likeness before;
  Likeness after;
  double misfit = 0;  ///< By how much its slices differ from what they are charged as, on average.
};

struct SampleRules {
  size_t first = 0;         ///< The slices before this have been timed.
  double least_window = 0;  ///< As `Effort::Instructions`.
  uint64_t resident_blocks = 1;
  bool may_jump =
      true;  ///< False if blocks may wait for earlier ones, so that only the end can go.
};

/// Which slices need not be timed, in order: those whose effort lies between that of a timed window
/// before them and a similar one after them. Enough of the end is timed for every long block to
/// show whether it is the last to finish.
std::vector<Gap> plan_gaps(std::span<const Effort> efforts, const SampleRules& rules);

}  // namespace warpglass::timing
