#pragma once

#include <cmath>
#include <random>

#include "rt/scene/scene.h"

// Scenes for the tests, and an alpha test that shares no code with the baker or the shaders.

namespace warpglass::rt {

class Random {
 public:
  explicit Random(unsigned seed) : engine_(seed) {}

  uint32_t below(uint32_t end) { return engine_() % end; }
  float between(float least, float most) {
    return least + (most - least) * static_cast<float>(below(1 << 24)) * 0x1p-24F;
  }
  Vec2 in_square(float reach) { return {between(-reach, reach), between(-reach, reach)}; }
  Vec3 in_cube(float reach) {
    return {between(-reach, reach), between(-reach, reach), between(-reach, reach)};
  }

 private:
  std::mt19937 engine_;
};

/// Adds a mesh of one material, and one instance of it, with a triangle for every three vertices.
inline void add_mesh(Scene& scene, const Material& material, const std::vector<Vertex>& corners) {
  const uint32_t number = scene.meshes.size();
  const uint32_t count = corners.size() / 3;
  scene.materials.push_back(material);
  scene.geometries.push_back({number, static_cast<uint32_t>(scene.triangles.size()), count});
  scene.meshes.push_back({"mesh " + std::to_string(number), number, number, 1});
  scene.instances.push_back({number});
  for (uint32_t i = 0; i < count; ++i) {
    const uint32_t first = scene.vertices.size() + 3 * i;
    scene.triangles.push_back({first, first + 1, first + 2});
  }
  scene.vertices.insert(scene.vertices.end(), corners.begin(), corners.end());
}

/// The two triangles of a parallelogram, which show the whole texture.
inline std::vector<Vertex> card(Vec3 corner, Vec3 across, Vec3 down) {
  const auto at = [&](float s, float t) {
    return Vertex{.position = corner + across * s + down * t, .uv = {s, t}};
  };
  return {at(0, 0), at(1, 0), at(1, 1), at(0, 0), at(1, 1), at(0, 1)};
}

/// Patches that are clear, solid, noisy or barely off a cutoff of a half, with a few stray texels.
inline Picture random_texture(Random& random) {
  Picture texture(1 + random.below(96), 1 + random.below(96));
  const uint32_t side = 1 + random.below(24);
  std::array<uint32_t, 61> kinds{};
  for (uint32_t& kind : kinds) kind = random.below(6);
  for (uint32_t y = 0; y < texture.height; ++y) {
    for (uint32_t x = 0; x < texture.width; ++x) {
      const std::array alphas = {0U, 0U, 255U, 255U, random.below(256), 126 + random.below(4)};
      const uint32_t kind = random.below(200) == 0 ? 4 : kinds[(x / side + y / side * 7) % 61];
      texture.at(x, y) = {static_cast<uint8_t>(4 * x), static_cast<uint8_t>(4 * y), 99,
                          static_cast<uint8_t>(alphas[kind])};
    }
  }
  return texture;
}

inline Material random_material(Random& random, AlphaMode mode, Scene& scene) {
  scene.textures.push_back(random_texture(random));
  return {.mode = mode,
          .cutoff = random.below(2) == 0 ? 0.5F : random.between(0, 1),
          .alpha = random.below(4) == 0 ? random.between(0.5F, 1) : 1,
          .texture = static_cast<uint32_t>(scene.textures.size() - 1),
          .wrap = {static_cast<Wrap>(random.below(3)), static_cast<Wrap>(random.below(3))},
          .is_bilinear = random.below(4) != 0};
}

/// A heap of cards with a mesh for each of `modes`, each placed twice. Their texture coordinates
/// run off every edge, and a few cards fade out by their vertices.
inline Scene random_scene(unsigned seed, std::initializer_list<AlphaMode> modes) {
  constexpr int kCards = 8;
  Random random(seed);
  Scene scene;
  for (const AlphaMode mode : modes) {
    std::vector<Vertex> corners;
    for (int i = 0; i < kCards; ++i) {
      const Vec2 start = random.in_square(3);
      const Vec2 across = random.in_square(1.2F);
      const Vec2 down = random.in_square(1.2F);
      const bool fades = random.below(8) == 0;
      const std::array edges = {random.in_cube(1), random.in_cube(1.5F), random.in_cube(1.5F)};
      for (Vertex corner : card(edges[0], edges[1], edges[2])) {
        if (fades) corner.alpha = corner.uv.x;
        corner.uv = start + across * corner.uv.x + down * corner.uv.y;
        corners.push_back(corner);
      }
    }
    add_mesh(scene, random_material(random, mode, scene), corners);
    const Matrix mirror_and_shear{{{{0, 0, 1}, {0.3F, 0.8F, 0}, {1.2F, 0, 0}}}};
    scene.instances.push_back({scene.instances.back().mesh, {mirror_and_shear, random.in_cube(1)}});
  }
  return scene;
}

/// The alpha at a point of a triangle, as glTF defines it, in double precision.
inline double alpha_at(const Scene& scene, const Material& material, uint32_t triangle, double u,
                       double v) {
  const auto mixed = [&](auto&& part) {
    const auto [a, b, c] = scene.triangles[triangle];
    const double first = part(scene.vertices[a]);
    return first + (part(scene.vertices[b]) - first) * u + (part(scene.vertices[c]) - first) * v;
  };
  const Picture& texture = scene.textures[material.texture];
  const auto wrapped = [](double texel, double size, Wrap wrap) -> uint32_t {
    if (wrap == Wrap::Clamp) return static_cast<uint32_t>(std::clamp(texel, 0.0, size - 1));
    const double repeat = std::floor(texel / size);
    const double inside = texel - repeat * size;
    return static_cast<uint32_t>(
        wrap == Wrap::Mirror && std::fmod(repeat, 2) != 0 ? size - 1 - inside : inside);
  };
  const auto texel = [&](double column, double row) {
    const uint32_t x = wrapped(std::floor(column), texture.width, material.wrap[0]);
    const uint32_t y = wrapped(std::floor(row), texture.height, material.wrap[1]);
    return texture.at(x, y).alpha / 255.0;
  };
  const double x = mixed([](const Vertex& vertex) { return vertex.uv.x; }) * texture.width;
  const double y = mixed([](const Vertex& vertex) { return vertex.uv.y; }) * texture.height;
  const double factor = material.alpha * mixed([](const Vertex& vertex) { return vertex.alpha; });
  if (!material.is_bilinear) return factor * texel(x, y);
  const auto past_centre = [](double position) {
    return position - 0.5 - std::floor(position - 0.5);
  };
  const auto along = [&](double row) {
    return std::lerp(texel(x - 0.5, row), texel(x + 0.5, row), past_centre(x));
  };
  return factor * std::lerp(along(y - 0.5), along(y + 0.5), past_centre(y));
}

}  // namespace warpglass::rt
