#include "rt/masks/bake.h"

#include <atomic>
#include <cmath>
#include <cstring>
#include <unordered_map>
#include <utility>

#include "rt/masks/coverage.h"
#include "support/error.h"
#include "support/text.h"
#include "support/workers.h"

namespace warpglass::rt {
namespace {

// Unless a level is asked for, a piece is at most so many texels long, within these levels.
constexpr double kTexelsPerPiece = 4;
constexpr unsigned kCoarsestSuitable = 6;
constexpr unsigned kFinestSuitable = 8;
// Levels are then capped to keep the masks this small, but not below what a STOC3 leaf holds.
constexpr Bytes kLargestDefaultMasks = kMiB * 16;
constexpr unsigned kLowestCap = 3;

/// A thread takes shapes in batches of about this many pieces.
constexpr uint32_t kPiecesPerBatch = 1 << 14;

/// All that a triangle's mask depends on.
struct Shape {
  uint32_t material = 0;
  std::array<Vec2, 3> uvs;
  uint32_t is_faded = 0;  ///< Its vertices lower its alpha, so a solid texel proves nothing.

  std::string_view bytes() const { return {reinterpret_cast<const char*>(this), sizeof *this}; }
  bool operator==(const Shape& other) const { return bytes() == other.bytes(); }
  struct Hash {
    size_t operator()(const Shape& shape) const {
      return std::hash<std::string_view>()(shape.bytes());
    }
  };
};

/// The distinct shapes, material by material. Sets each triangle's index to that of its shape.
std::vector<Shape> find_shapes(const Scene& scene, std::vector<int32_t>& indices) {
  std::vector<Geometry> geometries = scene.geometries;
  std::erase_if(geometries, [&](const Geometry& geometry) { return scene.is_opaque(geometry); });
  std::ranges::stable_sort(geometries, {}, &Geometry::material);
  std::vector<Shape> shapes;
  std::unordered_map<Shape, int32_t, Shape::Hash> known;
  for (const auto& [material, first, count, number] : geometries) {
    for (uint32_t triangle = first; triangle < first + count; ++triangle) {
      Shape shape{material};
      for (size_t corner = 0; corner < shape.uvs.size(); ++corner) {
        const Vertex& vertex = scene.vertices[scene.triangles[triangle][corner]];
        shape.uvs[corner] = vertex.uv;
        shape.is_faded |= vertex.alpha < 1 ? 1 : 0;
      }
      const auto [found, is_new] = known.try_emplace(shape, shapes.size());
      if (is_new) shapes.push_back(shape);
      indices[triangle] = found->second;
    }
  }
  return shapes;
}

/// Repeats do not count, or a small texture would get masks many times its own size.
unsigned suitable_level(const Scene& scene, const Shape& shape) {
  const Picture& texture = scene.textures[scene.materials[shape.material].texture];
  const auto& [a, b, c] = shape.uvs;
  const auto texels = [](std::pair<float, float> ends, uint32_t size) {
    return std::min(ends.second - ends.first, 1.0F) * size;
  };
  const double length = std::max(texels(std::minmax({a.x, b.x, c.x}), texture.width),
                                 texels(std::minmax({a.y, b.y, c.y}), texture.height));
  unsigned level = kCoarsestSuitable;
  while (level < kFinestSuitable && length > kTexelsPerPiece * (1 << level)) ++level;
  return level;
}

/// Gives each shape its level, and room in the data.
void lay_out(const Scene& scene, std::span<const Shape> shapes, std::optional<unsigned> wanted,
             Masks& masks) {
  std::vector<unsigned> levels;
  levels.reserve(shapes.size());
  for (const Shape& shape : shapes)
    levels.push_back(wanted ? *wanted : suitable_level(scene, shape));
  const auto size_under = [&](unsigned cap) {
    Bytes size;
    for (const unsigned level : levels) size += Bytes(mask_bytes_at(std::min(level, cap)));
    return size;
  };
  unsigned cap = wanted.value_or(kFinestSuitable);
  while (cap > kLowestCap && size_under(cap) > (wanted ? kLargestMasks : kLargestDefaultMasks))
    --cap;
  if (cap < wanted) {
    fail("{} masks of level {} would take {}, and the limit is {}; try --level {}", shapes.size(),
         *wanted, format_bytes(size_under(*wanted)), format_bytes(kLargestMasks), cap);
  }
  uint32_t offset = 0;
  for (const unsigned level : levels) {
    masks.micromaps.push_back({offset, static_cast<uint16_t>(std::min(level, cap))});
    offset += mask_bytes_at(masks.micromaps.back().level);
  }
  masks.data.resize(offset);
}

/// Bakes one shape into a mask that starts as zeros. It splits only the pieces that are mixed.
class ShapeBaker {
 public:
  ShapeBaker(const Coverage& coverage, const Shape& shape, uint8_t* mask)
      : coverage_(coverage), is_faded_(shape.is_faded != 0), mask_(mask) {
    float largest_uv = 0;
    for (size_t corner = 0; corner < whole_.size(); ++corner) {
      const Vec2 uv = shape.uvs[corner];
      whole_[corner] = coverage.in_texels(uv);
      largest_uv = std::max({largest_uv, std::abs(uv.x), std::abs(uv.y)});
    }
    reach_ = coverage.reach_for(largest_uv);
  }

  void bake(unsigned level) { descend(whole_, 0, pieces_at(level)); }

 private:
  void descend(const TexelTriangle& part, uint32_t first, uint32_t count) {
    if (count == 1) return fill(first, 1, coverage_.of_triangle(part, reach_));
    if (const Opacity state = coverage_.of_bounds(part, reach_); is_known(state))
      return fill(first, count, state);
    const auto middle = [](TexelPoint a, TexelPoint b) {
      return TexelPoint{(a.x + b.x) / 2, (a.y + b.y) / 2};
    };
    for (const TexelTriangle& quarter : split(part, middle)) {
      descend(quarter, first, count / 4);
      first += count / 4;
    }
  }

  void fill(uint32_t first, uint32_t count, Opacity state) {
    if (is_faded_ && state == Opacity::Opaque) state = Opacity::UnknownOpaque;
    uint8_t* bytes = mask_ + first / kPiecesPerByte;
    if (count == 1) {
      *bytes |= static_cast<unsigned>(state) << 2 * (first % kPiecesPerByte);
    } else {
      std::memset(bytes, four_times(state), count / kPiecesPerByte);
    }
  }

  const Coverage& coverage_;
  bool is_faded_;
  uint8_t* mask_;
  TexelTriangle whole_;
  TexelPoint reach_;
};

/// Bakes the shapes from `first` to just before `end`, which have one material.
void bake_material(const Scene& scene, std::span<const Shape> shapes, size_t first, size_t end,
                   unsigned threads, Masks& masks) {
  const Material& material = scene.materials[shapes[first].material];
  const Coverage coverage(material, scene.textures[material.texture]);
  const size_t batch = std::max(kPiecesPerBatch / pieces_at(masks.micromaps[first].level), 1U);
  std::atomic<size_t> taken = first;
  run_on_workers(std::min<size_t>(threads, divide_rounding_up(end - first, batch)), [&](unsigned) {
    for (size_t next = 0; (next = taken.fetch_add(batch)) < end;) {
      for (size_t i = next; i < std::min(next + batch, end); ++i) {
        const Micromap& micromap = masks.micromaps[i];
        ShapeBaker(coverage, shapes[i], &masks.data[micromap.offset]).bake(micromap.level);
      }
    }
  });
}

/// Gives each mask that has one state all over a special index, and closes the gaps that leaves.
void drop_uniform_masks(Masks& masks) {
  std::vector<int32_t> index_of_shape;
  uint32_t kept = 0;
  for (const Micromap& micromap : std::exchange(masks.micromaps, {})) {
    const uint8_t* mask = &masks.data[micromap.offset];
    if (is_uniform(mask, 0, pieces_at(micromap.level))) {
      index_of_shape.push_back(special_index(state_at(mask, 0)));
      continue;
    }
    index_of_shape.push_back(masks.micromaps.size());
    masks.micromaps.push_back({kept, micromap.level});
    std::memmove(&masks.data[kept], mask, mask_bytes_at(micromap.level));
    kept += mask_bytes_at(micromap.level);
  }
  masks.data.resize(kept);
  for (int32_t& index : masks.indices) {
    if (index >= 0) index = index_of_shape[index];
  }
}

}  // namespace

Masks bake(const Scene& scene, std::optional<unsigned> level, unsigned threads) {
  Masks masks;
  masks.indices.assign(scene.triangles.size(), special_index(Opacity::Opaque));
  const std::vector<Shape> shapes = find_shapes(scene, masks.indices);
  lay_out(scene, shapes, level, masks);
  for (size_t first = 0, end = 0; first < shapes.size(); first = end) {
    while (end < shapes.size() && shapes[end].material == shapes[first].material) ++end;
    bake_material(scene, shapes, first, end, threads, masks);
  }
  drop_uniform_masks(masks);
  return masks;
}

}  // namespace warpglass::rt
