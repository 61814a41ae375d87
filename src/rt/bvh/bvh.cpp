#include "rt/bvh/bvh.h"

#include <cmath>
#include <optional>

#include "support/error.h"

namespace warpglass::rt {
namespace {

/// Within these sizes, a product of two lengths still fits in single precision.
constexpr float kFurthest = 1e15F;
constexpr float kSmallestScene = 1e-15F;
/// Boxes grow by this share of their coordinates, which covers the rounding in a ray's tests.
constexpr float kPadding = 0x1p-21F;

using Corners = std::array<Vec3, 3>;
using Precise = std::array<double, 3>;

Precise precise_cross(Vec3 a, Vec3 b) {
  return {double{a.y} * b.z - double{a.z} * b.y, double{a.z} * b.x - double{a.x} * b.z,
          double{a.x} * b.y - double{a.y} * b.x};
}

bool is_degenerate(const Corners& corners) {
  return precise_cross(corners[1] - corners[0], corners[2] - corners[0]) == Precise{};
}

bool is_within_reach(Vec3 point) {
  return std::abs(point.x) + std::abs(point.y) + std::abs(point.z) < kFurthest;
}

std::optional<Matrix> inverse_of(const Matrix& matrix) {
  const auto& [x, y, z] = matrix.columns;
  const std::array rows = {precise_cross(y, z), precise_cross(z, x), precise_cross(x, y)};
  const double determinant = rows[0][0] * x.x + rows[0][1] * x.y + rows[0][2] * x.z;
  Matrix inverse;
  for (unsigned column = 0; column < 3; ++column) {
    const auto at = [&](unsigned row) {
      return static_cast<float>(rows[row][column] / determinant);
    };
    inverse.columns[column] = {at(0), at(1), at(2)};
    if (!is_within_reach(inverse.columns[column])) return std::nullopt;
  }
  return inverse;
}

Box padded(const Box& box) {
  const Vec3 margin = Vec3{1, 1, 1} * (box.reach() * kPadding);
  return {box.lower - margin, box.upper + margin};
}

/// How a leaf that holds `first` would name the corners of `second`; 0 if they share no edge.
uint8_t corners_in_quad(const Corners& first, const Corners& second) {
  unsigned picks = 0;
  unsigned unshared = 0;
  for (unsigned corner = 0; corner < second.size(); ++corner) {
    const unsigned pick = std::ranges::find(first, second[corner]) - first.begin();
    if (pick == first.size() && ++unshared > 1) return 0;
    picks |= pick << 2 * corner;
  }
  return picks;
}

/// Pairs each triangle with the first free one, within a leaf's reach, that shares an edge.
void add_quads(const Scene& scene, uint32_t index, std::vector<Quad>& quads, uint64_t& degenerate) {
  const Geometry& geometry = scene.geometries[index];
  std::vector<bool> is_taken(geometry.triangle_count);
  const auto corners_of = [&](uint32_t i) {
    return scene.positions_of(geometry.first_triangle + i);
  };
  for (uint32_t i = 0; i < is_taken.size(); ++i) is_taken[i] = is_degenerate(corners_of(i));
  degenerate += std::ranges::count(is_taken, true);
  for (uint32_t i = 0; i < is_taken.size(); ++i) {
    if (is_taken[i]) continue;
    Quad& quad = quads.emplace_back(Quad{index, geometry.first_triangle + i});
    const Corners first = corners_of(i);
    const uint32_t end = std::min(i + QuadLeaf::kLargestDelta + 1, geometry.triangle_count);
    for (uint32_t other = i + 1; other < end && quad.delta == 0; ++other) {
      if (is_taken[other]) continue;
      quad.second_corners = corners_in_quad(first, corners_of(other));
      if (quad.second_corners == 0) continue;
      quad.delta = other - i;
      is_taken[other] = true;
    }
  }
}

std::vector<Box> boxes_of(const Scene& scene, const Mesh& mesh, std::span<const Quad> quads) {
  std::vector<Box> boxes;
  boxes.reserve(quads.size());
  for (const Quad& quad : quads) {
    Box box;
    for (const uint32_t triangle : {quad.first, quad.first + quad.delta}) {
      for (const Vec3 corner : scene.positions_of(triangle)) box.include(corner);
    }
    if (box.reach() > kFurthest)
      fail("{}: \"{}\" has a vertex beyond {:g}; scale it down", scene.name, mesh.name, kFurthest);
    boxes.push_back(padded(box));
  }
  return boxes;
}

Box box_in_world(const Scene& scene, const Instance& instance, const Hierarchy& tree) {
  Box box;
  for (const Hierarchy::Child& child : tree.nodes.front().children()) {
    for (const Vec3 corner : child.box.corners()) {
      const Vec3 point = instance.transform * corner;
      if (!is_within_reach(point)) {
        fail("{}: a node's transform moves \"{}\" beyond {:g}; scale it down", scene.name,
             scene.meshes[instance.mesh].name, kFurthest);
      }
      box.include(point);
    }
  }
  return padded(box);
}

}  // namespace

Bvh build_bvh(const Scene& scene, unsigned threads) {
  if (scene.geometries.size() > QuadLeaf::kLastGeometry)
    fail("{} has more primitives than a leaf can number; merge some", scene.name);
  const HierarchyBuilder builder(threads);
  Bvh bvh;
  for (const Mesh& mesh : scene.meshes) {
    auto& [quads, tree] = bvh.meshes.emplace_back();
    for (uint32_t i = 0; i < mesh.geometry_count; ++i)
      add_quads(scene, mesh.first_geometry + i, quads, bvh.degenerate_triangles);
    tree = builder.build(boxes_of(scene, mesh, quads));
  }
  std::vector<Box> boxes;
  for (uint32_t index = 0; index < scene.instances.size(); ++index) {
    const Instance& instance = scene.instances[index];
    const Hierarchy& tree = bvh.meshes[instance.mesh].tree;
    if (tree.nodes.empty()) continue;
    const Box box = box_in_world(scene, instance, tree);
    if (const std::optional<Matrix> to_object = inverse_of(instance.transform.linear)) {
      bvh.instances.push_back({index, *to_object});
      boxes.push_back(box);
    } else {
      ++bvh.flattened_instances;
    }
  }
  if (boxes.empty())
    fail("{} has nothing to draw: no triangle in its scene has an area", scene.name);
  bvh.top = builder.build(boxes);
  if (largest_magnitude(bvh.bounds().upper - bvh.bounds().lower) < kSmallestScene)
    fail("{} is less than {:g} across; scale it up", scene.name, kSmallestScene);
  return bvh;
}

}  // namespace warpglass::rt
