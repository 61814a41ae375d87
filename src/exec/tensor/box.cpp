#include "exec/tensor/box.h"

#include <algorithm>

#include "support/units.h"

namespace warpglass::exec {
namespace {

constexpr int64_t kChunkBytes = 16;
constexpr uint32_t kLongestSide = 256;
constexpr uint32_t kMostPixels = 1024;
constexpr uint64_t kLargestBox = 1U << 18;

using Index = TensorMap::PerDimension<int64_t>;

int64_t bytes_of(const TensorMap& map, int64_t elements) {
  return elements * map.element_bits() / 8;
}

uint32_t step_of(const TensorMap& map, size_t dimension) {
  return std::max<uint32_t>(map.steps[dimension], 1);
}

/// An interleaved tensor's last dimension but one counts slices of channels, and a box takes one.
uint32_t side_of(const TensorMap& map, size_t dimension) {
  return map.is_interleaved() && dimension + 2 == map.rank() ? 1 : map.box[dimension];
}

/// In an interleaved tensor a row is one slice of channels, and the first dimension counts those.
size_t first_walked(const TensorMap& map) { return map.is_interleaved() ? 0 : 1; }

bool has_possible_box(const TensorMap& map) {
  auto bytes = static_cast<uint64_t>(bytes_of(map, map.box[0]));
  if (map.box[0] > kLongestSide || bytes % kChunkBytes != 0) return false;
  if (map.is_im2col != 0) return map.box[1] <= kMostPixels && bytes != 0;
  for (size_t dimension = 1; dimension < map.rank(); ++dimension) {
    if (map.box[dimension] > kLongestSide) return false;
    bytes *= divide_rounding_up(side_of(map, dimension), step_of(map, dimension));
  }
  return bytes != 0 && bytes <= kLargestBox;
}

}  // namespace

Box::Box(const TensorMap& map, const BoxPlace& place, bool is_stored)
    : row_bytes_(bytes_of(map, map.box[0])) {
  const int64_t start = bytes_of(map, place.coordinates[0]);
  int64_t limit = bytes_of(map, map.size(0));
  if (is_stored) limit = (limit + kChunkBytes - 1) / kChunkBytes * kChunkBytes;
  const auto within_row = [&](int64_t byte) {
    return static_cast<uint32_t>(std::clamp<int64_t>(byte - start, 0, row_bytes_));
  };
  first_dimension_ = {map.address + start, within_row(0), within_row(limit)};
  if (map.is_interleaved()) {
    row_bytes_ = kChunkBytes * static_cast<uint32_t>(map.interleave);
    first_dimension_ = {map.address, 0, row_bytes_};
  }
  switch (place.mode) {
    case TensorMode::Tile: walk_tile(map, place); break;
    case TensorMode::Im2col: walk_pixels(map, place); break;
    case TensorMode::FourRows:
      for (const int32_t row : std::span(place.coordinates).subspan(1)) add_row(map, {0, row});
      break;
  }
}

void Box::add_row(const TensorMap& map, const Index& index) {
  Row row = first_dimension_;
  for (size_t dimension = first_walked(map); dimension < map.rank(); ++dimension) {
    if (index[dimension] < 0 || index[dimension] >= map.size(dimension)) row.begin = row.end = 0;
    row.address += index[dimension] * (dimension == 0 ? row_bytes_ : map.strides[dimension - 1]);
  }
  rows_.push_back(row);
}

void Box::walk_tile(const TensorMap& map, const BoxPlace& place) {
  Index index;
  std::ranges::copy(place.coordinates, index.begin());
  for (size_t dimension = 0; dimension < map.rank();) {
    add_row(map, index);
    for (dimension = first_walked(map); dimension < map.rank(); ++dimension) {
      index[dimension] += step_of(map, dimension);
      if (index[dimension] < int64_t{place.coordinates[dimension]} + side_of(map, dimension)) break;
      index[dimension] = place.coordinates[dimension];
    }
  }
}

/// The filter's corner moves through a bounding box, and on into the next image.
void Box::walk_pixels(const TensorMap& map, const BoxPlace& place) {
  const size_t image = map.last_dimension;
  Index corner;
  std::ranges::copy(place.coordinates, corner.begin());
  for (uint32_t pixel = 0; pixel < map.box[1]; ++pixel) {
    Index index = corner;
    for (size_t dimension = 1; dimension < image; ++dimension)
      index[dimension] += place.offsets[dimension - 1];
    add_row(map, index);
    size_t dimension = 1;
    for (; dimension < image; ++dimension) {
      corner[dimension] += step_of(map, dimension);
      if (corner[dimension] < map.size(dimension) + map.upper_corner[dimension - 1]) break;
      corner[dimension] = map.lower_corner[dimension - 1];
    }
    if (dimension == image) corner[image] += step_of(map, image);
  }
}

const char* objection_to(const TensorMap& map, const BoxPlace& place, unsigned rank,
                         bool is_stored) {
  if (map.rank() > TensorMap::kMostDimensions || map.element > TensorMap::Element::PaddedSixes ||
      map.swizzle > TensorMap::Swizzle::Bytes128 ||
      map.interleave > TensorMap::Interleave::Bytes32 || !has_possible_box(map))
    return "its tensor map is not a valid one";
  if (map.rank() != rank) return "its tensor map has another number of dimensions";
  if ((map.is_im2col != 0) != (place.mode == TensorMode::Im2col))
    return "of it and its tensor map, only one is for im2col";
  if (!map.is_interleaved() &&
      int64_t{place.coordinates[0]} * map.element_bits() % (8 * kChunkBytes) != 0)
    return "its box does not start at a multiple of 16 bytes";
  if (is_stored && std::ranges::min(place.coordinates) < 0)
    return "a store's coordinates must not be negative";
  return nullptr;
}

}  // namespace warpglass::exec
