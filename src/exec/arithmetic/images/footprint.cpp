#include "exec/arithmetic/images/footprint.h"

#include <cmath>
#include <span>
#include <utility>

#include "exec/arithmetic/images/axis.h"

namespace warpglass::exec::arithmetic {
namespace {

constexpr uint32_t kCubeFaces = 6;

/// Which components of a direction, and with which signs, run across and down each face of a cube.
struct FaceAxes {
  unsigned across;
  float across_sign;
  unsigned down;
  float down_sign;
};
constexpr std::array<FaceAxes, kCubeFaces> kFaceAxes = {
    {{2, -1, 1, -1}, {2, 1, 1, -1}, {0, 1, 2, 1}, {0, 1, 2, -1}, {0, 1, 1, -1}, {0, -1, 1, -1}}};

unsigned face_of(const Vector& direction) {
  unsigned major = std::abs(direction[1]) >= std::abs(direction[0]) ? 1 : 0;
  if (std::abs(direction[2]) >= std::abs(direction[major])) major = 2;
  return 2 * major + (direction[major] < 0 ? 1 : 0);
}

/// Normalised coordinates on that face.
Vector project(const Vector& direction, unsigned face) {
  const FaceAxes& axes = kFaceAxes[face];
  const float scale = 1 / std::abs(direction[face / 2]);
  const auto onto_face = [&](float component) {
    return static_cast<float>(std::floor((0.5 + 0.5 * (component * scale)) * 0x1p23) * 0x1p-23);
  };
  return {onto_face(axes.across_sign * direction[axes.across]),
          onto_face(axes.down_sign * direction[axes.down]), 0};
}

/// How far a step in direction moves across and down a face, with the next face unfolded beside it.
Vector project_gradient(const Vector& direction, const Vector& step) {
  const Vector moved = {direction[0] + step[0], direction[1] + step[1], direction[2] + step[2]};
  const unsigned face = face_of(direction);
  const unsigned major = face / 2;
  const unsigned moved_major = face_of(moved) / 2;
  const float reach = std::abs(moved[moved_major]);
  const auto distance = [&](unsigned axis) {
    const float unfolded =
        std::copysign(2 - moved[major] / std::copysign(reach, direction[major]), moved[axis]);
    const float end = axis == moved_major ? unfolded : moved[axis] / reach;
    return (end - direction[axis] / std::abs(direction[major])) / 2;
  };
  return {distance(kFaceAxes[face].across), distance(kFaceAxes[face].down), 0};
}

/// A texel by its column, its row and its depth or face.
using Place = std::array<int32_t, 3>;

/// The texel on the next face, for one that lies just beyond one edge of a face.
Place across_edge(Place place, int32_t size) {
  const auto centre = [&](int32_t index) {
    return static_cast<float>(2 * index + 1 - size) / size;
  };
  const unsigned face = place[2];
  const FaceAxes& axes = kFaceAxes[face];
  Vector direction{};
  direction[face / 2] = face % 2 == 0 ? 1 : -1;
  direction[axes.across] = axes.across_sign * centre(place[0]);
  direction[axes.down] = axes.down_sign * centre(place[1]);
  const unsigned next = face_of(direction);
  direction[next / 2] = 1;
  const Vector position = project(direction, next);
  const auto texel = [&](unsigned axis) {
    return std::clamp<int32_t>(position[axis] * size, 0, size - 1);
  };
  return {texel(0), texel(1), static_cast<int32_t>(next)};
}

/// Finds the taps of one lookup, a level at a time.
class Sampling {
 public:
  Sampling(const ImageObject& object, const Lookup& lookup, Footprint& footprint)
      : image_(object.image),
        sampler_(object.sampler),
        lookup_(lookup),
        footprint_(footprint),
        position_(lookup.position),
        offset_(lookup.offset),
        filters_(sampler_.filters_texels || lookup.gathers) {
    const Geometry geometry = lookup.geometry;
    const uint32_t faces = geometry.is_cube ? kCubeFaces : 1;
    first_slice_ = nearest_layer(lookup.layer, image_.layers / faces) * faces;
    if (geometry.is_cube) {
      face_ = face_of(lookup.position);
      position_ = project(lookup.position, face_);
    }
    // A plain 1D texture is a 2D one read at y = 0, where a negative offset's upper bits land.
    if (geometry.rank == 1 && !geometry.is_layered) offset_[1] = offset_[0] >> 4;
  }

  void add_level(uint32_t level, int32_t weight, bool blends_levels) {
    level_ = level;
    if (lookup_.geometry.rank < 3 || lookup_.geometry.is_cube)
      return add_slice(face_, weight, true, blends_levels);
    const Axis deep = axis(2);
    const Position z = locate(deep, 2);
    const int32_t near = share_of(weight, kWeightUnit - z.fraction);
    add_slice(deep.texel_at(z.index), near, true, blends_levels);
    if (filters_) add_slice(deep.texel_at(z.index + 1), weight - near, z.fraction != 0, true);
  }

 private:
  bool is_seamless() const { return lookup_.geometry.is_cube && sampler_.is_seamless && filters_; }

  Axis axis(unsigned index) const {
    const AddressMode mode =
        is_seamless() ? AddressMode::Border : address_mode(sampler_, lookup_.geometry, index);
    return {image_.size_at(level_, index), mode,
            sampler_.normalized_coordinates || lookup_.geometry.is_cube, filters_, lookup_.gathers};
  }

  Position locate(const Axis& along, unsigned index) const {
    return along.locate(position_[index], offset_[index]);
  }

  void add_slice(int32_t slice, int32_t weight, bool is_used, bool needs_quad) {
    const Axis across = axis(0);
    const Axis down = axis(1);
    const Position x = locate(across, 0);
    const Position y = locate(down, 1);
    const std::array columns = {across.texel_at(x.index),
                                filters_ ? across.texel_at(x.index + 1) : kBeyondEdge};
    const std::array rows = {down.texel_at(y.index),
                             filters_ ? down.texel_at(y.index + 1) : kBeyondEdge};
    if (!filters_ && !needs_quad) {
      footprint_.taps[footprint_.count++] = {address_of({columns[0], rows[0], slice}), weight,
                                             true};
      return;
    }
    const std::array<int32_t, 4> weights = quad_weights(weight, x.fraction, y.fraction);
    for (unsigned corner = 0; corner < weights.size(); ++corner) {
      const unsigned right = corner % 2;
      const unsigned lower = corner / 2;
      footprint_.taps[footprint_.count++] = {
          address_of({columns[right], rows[lower], slice}), weights[corner],
          is_used && (right == 0 || x.fraction != 0) && (lower == 0 || y.fraction != 0)};
    }
    if (is_seamless()) cross_edges(x.index, y.index);
  }

  /// Moves the last quad's border taps onto the neighbouring faces. At a corner of the cube there
  /// is no fourth texel, so the three that meet there share its weight.
  void cross_edges(int32_t x, int32_t y) {
    const int32_t size = image_.size_at(level_, 0);
    const std::span quad = std::span(footprint_.taps).subspan(footprint_.count - 4, 4);
    for (int32_t corner = 0; corner < 4; ++corner) {
      const Place place = {x + corner % 2, y + corner / 2, face_};
      const auto is_beyond = [&](unsigned axis) { return place[axis] < 0 || place[axis] >= size; };
      if (is_beyond(0) && is_beyond(1)) {
        const int32_t weight = std::exchange(quad[corner].weight, 0);
        const int32_t third = share_of(weight, kWeightUnit / 3);
        quad[corner].is_used = false;
        quad[corner ^ 1].weight += third;
        quad[corner ^ 2].weight += third;
        quad[corner ^ 3].weight += weight - 2 * third;
      } else if (is_beyond(0) || is_beyond(1)) {
        quad[corner].address = address_of(across_edge(place, size));
      }
    }
  }

  uint64_t address_of(Place place) const {
    const auto [x, y, slice] = place;
    if (x == kBeyondEdge || y == kBeyondEdge || slice == kBeyondEdge) return Tap::kBorder;
    return row_address(image_, level_, y, first_slice_ + slice) +
           uint64_t{image_.texel_bytes()} * x;
  }

  const Image& image_;
  const Sampler& sampler_;
  const Lookup& lookup_;
  Footprint& footprint_;
  Vector position_;
  std::array<int32_t, 3> offset_;
  bool filters_;
  uint32_t first_slice_ = 0;
  int32_t face_ = 0;
  uint32_t level_ = 0;
};

}  // namespace

int32_t fixed_level(float level) {
  return floor_to_integer(double{level} * kWeightUnit, 64 * kWeightUnit);
}

void find_footprint(const ImageObject& object, const Lookup& lookup, Footprint& footprint) {
  Sampling sampling(object, lookup, footprint);
  if (object.image.level_count == 1) return sampling.add_level(0, kWeightUnit, false);
  const Sampler& sampler = object.sampler;
  int32_t level = lookup.level + fixed_level(sampler.level_bias);
  level = std::min(std::max(level, fixed_level(sampler.min_level)), fixed_level(sampler.max_level));
  level = std::clamp(level, 0, (object.image.level_count - 1) * kWeightUnit);
  if (!sampler.filters_levels || lookup.gathers) {
    return sampling.add_level((level + kWeightUnit / 2) / kWeightUnit, kWeightUnit, false);
  }
  const int32_t coarser = level % kWeightUnit;
  sampling.add_level(level / kWeightUnit, kWeightUnit - coarser, true);
  if (coarser != 0) sampling.add_level(level / kWeightUnit + 1, coarser, true);
}

uint64_t find_texel(const Image& image, std::array<int32_t, 3> position, uint32_t layer,
                    uint32_t level, bool clamps) {
  bool is_inside = level < image.level_count && layer < image.layers;
  for (unsigned axis = 0; is_inside && axis < position.size(); ++axis) {
    const int32_t nearest = std::clamp<int32_t>(position[axis], 0, image.size_at(level, axis) - 1);
    is_inside = std::exchange(position[axis], nearest) == nearest || clamps;
  }
  if (!is_inside) return Tap::kOutside;
  const uint64_t row = row_address(image, level, position[1], position[2] + layer);
  return row + uint64_t{image.texel_bytes()} * position[0];
}

int32_t level_from_gradients(const Image& image, const Lookup& lookup, Vector along_x,
                             Vector along_y) {
  if (lookup.geometry.is_cube) {
    along_x = project_gradient(lookup.position, along_x);
    along_y = project_gradient(lookup.position, along_y);
  }
  // The hardware estimates the lengths of a pixel's sides and diagonals, without taking roots.
  const auto length = [&](float x_steps, float y_steps) {
    Vector texels;
    for (unsigned axis = 0; axis < texels.size(); ++axis) {
      const float extent =
          std::abs(x_steps * along_x[axis] + y_steps * along_y[axis]) * image.size[axis];
      texels[axis] = std::isnan(extent) ? 0 : extent;
    }
    std::ranges::sort(texels);
    return texels[2] + texels[1] * 11 / 32 + texels[0] / 4;
  };
  constexpr float kDiagonal = 11.0F / 16;
  const float longest =
      std::max({length(1, 0), length(0, 1), kDiagonal * length(1, 1), kDiagonal * length(1, -1)});
  return fixed_level(std::log2(longest) + 0.5F / kWeightUnit);
}

}  // namespace warpglass::exec::arithmetic
