#pragma once

#include <string>
#include <vector>

#include "rt/picture.h"
#include "rt/scene/vertex.h"

namespace warpglass::rt {

enum class Wrap : uint8_t { Repeat, Clamp, Mirror };

/// A point's alpha is its texture's, times `alpha`, times its vertices'.
struct Material {
  std::string name;
  AlphaMode mode = AlphaMode::Opaque;
  float cutoff = 0.5F;  ///< For kMask: the least alpha that is solid.
  Vec3 colour{1, 1, 1};
  float alpha = 1;
  uint32_t texture = 0;
  std::array<Wrap, 2> wrap{};
  bool is_bilinear = true;
};

/// Consecutive triangles of one material: what glTF calls a primitive.
struct Geometry {
  uint32_t material = 0;
  uint32_t first_triangle = 0;
  uint32_t triangle_count = 0;
  uint32_t number = 0;  ///< Among its mesh's primitives in the file.
};

struct Mesh {
  std::string name;
  uint32_t number = 0;  ///< In the file.
  uint32_t first_geometry = 0;
  uint32_t geometry_count = 0;
};

struct Instance {
  uint32_t mesh = 0;
  Transform transform;
};

struct Scene {
  std::string name;
  std::vector<std::string> files;                ///< All that it was read from.
  std::vector<Picture> textures{Picture(1, 1)};  ///< The first, plain white, stands for none.
  std::vector<Material> materials;
  std::vector<Vertex> vertices;
  std::vector<Triangle> triangles;
  std::vector<Geometry> geometries;
  std::vector<Mesh> meshes;
  std::vector<Instance> instances;
  std::vector<std::string> notes;  ///< What the file holds that is not drawn as it asks.

  const Material& material_of(const Geometry& geometry) const {
    return materials[geometry.material];
  }
  bool is_opaque(const Geometry& geometry) const {
    return material_of(geometry).mode == AlphaMode::Opaque;
  }
  std::span<const Geometry> geometries_of(const Mesh& mesh) const {
    return std::span(geometries).subspan(mesh.first_geometry, mesh.geometry_count);
  }
  std::array<Vec3, 3> positions_of(uint32_t triangle) const {
    const auto [a, b, c] = triangles[triangle];
    return {vertices[a].position, vertices[b].position, vertices[c].position};
  }
};

}  // namespace warpglass::rt
