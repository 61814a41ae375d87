// The footprints of the commonest lookups, found for a whole warp at once.

#include "exec/arithmetic/images/axis.h"
#include "exec/vector_path.h"

namespace warpglass::exec::arithmetic {
namespace {

using Integers = PerLane<int32_t>;

/// Where the lanes are along one axis.
struct Positions {
  std::array<Integers, 2> texels;  ///< Only a filter has the second.
  Integers fractions;
};

class Planner {
 public:
  Planner(const ImageObject& object, const PlainLookups& lookups, Footprints& footprints)
      : object_(object),
        lookups_(lookups),
        footprints_(footprints),
        filters_(object.sampler.filters_texels || lookups.gathers),
        x_(locate(0)),
        y_(locate(1)) {}

  void plan() {
    Integers weights;
    weights.fill(kWeightUnit);
    Integers is_used;
    is_used.fill(1);
    if (lookups_.geometry.rank < 3) {
      Integers layers;
      for (unsigned lane = 0; lane < kWarpSize; ++lane)
        layers[lane] = nearest_layer(lookups_.layers[lane], object_.image.layers);
      return add_slice(layers, weights, is_used);
    }
    const Positions z = locate(2);
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      weights[lane] = share_of(kWeightUnit, kWeightUnit - z.fractions[lane]);
    add_slice(z.texels[0], weights, is_used);
    if (!filters_) return;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      weights[lane] = kWeightUnit - weights[lane];
      is_used[lane] = z.fractions[lane] != 0;
    }
    add_slice(z.texels[1], weights, is_used);
  }

 private:
  Positions locate(unsigned index) const {
    const Axis axis(object_.image.size[index],
                    address_mode(object_.sampler, lookups_.geometry, index),
                    object_.sampler.normalized_coordinates, filters_, lookups_.gathers);
    const float* const coordinates = lookups_.coordinates[index];
    Positions positions;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      const Position position = axis.locate(coordinates[lane], 0);
      positions.texels[0][lane] = position.index;
      positions.texels[1][lane] = position.index + 1;
      positions.fractions[lane] = position.fraction;
    }
    for (Integers& texels : std::span(positions.texels).first(filters_ ? 2 : 1)) {
      uint32_t strays = 0;
      for (const int32_t texel : texels) strays += !axis.contains(texel);
      if (strays == 0) continue;
      for (int32_t& texel : texels) texel = axis.texel_at(texel);
    }
    return positions;
  }

  Footprints::Taps& add_tap(const Integers& columns, const Integers& rows, const Integers& slices) {
    const Image& image = object_.image;
    const Image::Level level = image.levels[0];
    const uint32_t texel_bytes = image.texel_bytes();
    const uint32_t height = image.size_at(0, 1);
    PerLane<uint64_t> addresses;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      const uint32_t row = static_cast<uint32_t>(slices[lane]) * height + rows[lane];
      const uint32_t within_row = static_cast<uint32_t>(columns[lane]) * texel_bytes;
      const bool is_beyond_edge = (columns[lane] | rows[lane] | slices[lane]) < 0;
      addresses[lane] =
          is_beyond_edge ? Tap::kBorder : level.address + row * level.row_pitch + within_row;
    }
    Footprints::Taps& taps = footprints_.taps[footprints_.greatest_count++];
    taps.addresses = addresses;
    return taps;
  }

  void add_slice(const Integers& slices, const Integers& weights, const Integers& is_used) {
    if (!filters_) {
      add_tap(x_.texels[0], y_.texels[0], slices);
      return;
    }
    std::array<Integers, 4> shares;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      const auto quad = quad_weights(weights[lane], x_.fractions[lane], y_.fractions[lane]);
      for (unsigned corner = 0; corner < quad.size(); ++corner) shares[corner][lane] = quad[corner];
    }
    for (unsigned corner = 0; corner < shares.size(); ++corner) {
      const auto is_left = static_cast<int32_t>(corner % 2 == 0);
      const auto is_upper = static_cast<int32_t>(corner / 2 == 0);
      Integers used;
      for (unsigned lane = 0; lane < kWarpSize; ++lane) {
        used[lane] = is_used[lane] & static_cast<int32_t>((is_left | x_.fractions[lane]) != 0) &
                     static_cast<int32_t>((is_upper | y_.fractions[lane]) != 0);
      }
      Footprints::Taps& taps = add_tap(x_.texels[corner % 2], y_.texels[corner / 2], slices);
      taps.weights = shares[corner];
      taps.is_used = used;
    }
  }

  const ImageObject& object_;
  const PlainLookups& lookups_;
  Footprints& footprints_;
  const bool filters_;
  const Positions x_;
  const Positions y_;
};

void plan(const ImageObject& object, const PlainLookups& lookups, Footprints& footprints) {
  Planner(object, lookups, footprints).plan();
  footprints.counts.fill(footprints.greatest_count);
}

}  // namespace

PlainPlanner plain_planner() { return OnVectorPath<plan>::choose(); }

}  // namespace warpglass::exec::arithmetic
