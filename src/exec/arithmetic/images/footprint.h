#pragma once

#include <array>
#include <cstdint>

#include "exec/arithmetic/images/object_access.h"

// From a texture's coordinates to the texels that it reads and their weights. All of it is in fixed
// point, with the widths and roundings that an H100 shows.

namespace warpglass::exec::arithmetic {

/// Weights and levels of detail count in these parts of one.
inline constexpr int32_t kWeightUnit = 256;

inline constexpr unsigned kMaxTaps = 16;

struct Tap {
  static constexpr uint64_t kBorder = 0;
  static constexpr uint64_t kOutside = 1;  ///< Reads as zero, whatever the border's colour.

  uint64_t address;
  int32_t weight;
  bool is_used;  ///< Its weight may still have been rounded to zero.
};

/// One tap, or up to four quads of taps. A quad is (x, y), (x + 1, y), (x, y + 1), (x + 1, y + 1).
struct Footprint {
  std::array<Tap, kMaxTaps> taps;
  unsigned count = 0;
};

/// The footprints of a whole warp, a tap at a time. A lane that lacks a tap gives it no weight.
struct Footprints {
  struct Taps {
    PerLane<uint64_t> addresses;
    PerLane<int32_t> weights;
    PerLane<int32_t> is_used;
  };

  std::array<Taps, kMaxTaps> taps;
  PerLane<uint32_t> counts;
  unsigned greatest_count = 0;
};

using Vector = std::array<float, 3>;

struct Lookup {
  Geometry geometry;
  Vector position{};
  std::array<int32_t, 3> offset{};
  uint32_t layer = 0;
  int32_t level = 0;     ///< In parts of kWeightUnit, before the sampler's bias and limits.
  bool gathers = false;  ///< `tld4` reads the quad that a filter would.
};

void find_footprint(const ImageObject& object, const Lookup& lookup, Footprint& footprint);

/// A warp's lookups, with no offsets, in an image that has one level and is no cube.
struct PlainLookups {
  Geometry geometry;
  std::array<const float*, 3> coordinates{};
  const uint32_t* layers = nullptr;
  bool gathers = false;
};

/// Finds what `find_footprint` would, for all lanes at once.
using PlainPlanner = void (*)(const ImageObject&, const PlainLookups&, Footprints&);
PlainPlanner plain_planner();

/// The address for integer coordinates, which bypass the sampler. Those outside the image are
/// clamped if asked.
uint64_t find_texel(const Image& image, std::array<int32_t, 3> position, uint32_t layer,
                    uint32_t level, bool clamps);

int32_t fixed_level(float level);
int32_t level_from_gradients(const Image& image, const Lookup& lookup, Vector along_x,
                             Vector along_y);

}  // namespace warpglass::exec::arithmetic
