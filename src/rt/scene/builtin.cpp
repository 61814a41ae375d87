#include "rt/scene/builtin.h"

#include <cmath>
#include <numbers>
#include <random>

namespace warpglass::rt {
namespace {

constexpr float kPi = std::numbers::pi_v<float>;
constexpr Rgba kClearGreen{60, 120, 40, 0};

/// The standard distributions differ between libraries, and the engine does not.
class Dice {
 public:
  float between(float least, float most) {
    return least + (most - least) * static_cast<float>(engine_() >> 8) * 0x1p-24F;
  }
  Vec3 in_unit_ball() {
    for (;;) {
      const Vec3 point{between(-1, 1), between(-1, 1), between(-1, 1)};
      if (dot(point, point) < 1 && dot(point, point) > 0.01F) return point;
    }
  }

 private:
  std::mt19937 engine_;
};

Vec3 unit(Vec3 vector) { return vector * (1 / std::sqrt(dot(vector, vector))); }

/// A pointed leaf, from `base` at `angle` from straight up. Lengths are shares of the texture.
void draw_leaf(Picture& texture, Vec2 base, float angle, float length, float width, Rgba colour) {
  const Vec2 along{std::sin(angle), -std::cos(angle)};
  for (uint32_t y = 0; y < texture.height; ++y) {
    for (uint32_t x = 0; x < texture.width; ++x) {
      const Vec2 point = Vec2{(x + 0.5F) / texture.width, (y + 0.5F) / texture.height} - base;
      const float share = (point.x * along.x + point.y * along.y) / length;
      const float aside = std::abs(point.x * along.y - point.y * along.x);
      if (aside < 2 * width * share * (1 - share))
        texture.at(x, y) = mix(colour, {170, 200, 90}, aside < 0.004F ? 0.6F : 0.3F * share);
    }
  }
}

Picture sprig_texture() {
  constexpr uint32_t kSide = 512;
  constexpr int kPairs = 4;
  Picture texture(kSide, kSide, kClearGreen);
  draw_leaf(texture, {0.5F, 1.1F}, 0, 0.9F, 0.02F, {90, 70, 40});
  draw_leaf(texture, {0.5F, 0.34F}, 0, 0.32F, 0.15F, {80, 150, 50});
  for (int pair = 0; pair < kPairs; ++pair) {
    const Vec2 base{0.5F, 0.88F - 0.165F * pair};
    draw_leaf(texture, base, -1.25F + 0.1F * pair, 0.46F - 0.03F * pair, 0.13F, {55, 125, 40});
    draw_leaf(texture, base, 1.25F - 0.1F * pair, 0.46F - 0.03F * pair, 0.13F, {70, 140, 45});
  }
  return texture;
}

/// One diamond of wire.
Picture chain_link_texture() {
  constexpr int kSide = 64;
  constexpr int kWire = 4;
  Picture texture(kSide, kSide, {150, 155, 160, 0});
  for (int y = 0; y < kSide; ++y) {
    for (int x = 0; x < kSide; ++x) {
      if (std::abs(x - y) < kWire || std::abs(x + y + 1 - kSide) < kWire)
        texture.at(x, y).alpha = UINT8_MAX;
    }
  }
  return texture;
}

class Builder {
 public:
  Scene scene;

  /// Later shapes belong to it.
  void begin_mesh(const std::string& name, Material material, const Picture& texture = {}) {
    material.name = name;
    if (!texture.pixels.empty()) {
      material.texture = scene.textures.size();
      scene.textures.push_back(texture);
    }
    const uint32_t number = scene.meshes.size();
    scene.materials.push_back(material);
    scene.geometries.push_back({number, static_cast<uint32_t>(scene.triangles.size())});
    scene.meshes.push_back({name, number, number, 1});
    scene.instances.push_back({number});
  }

  /// The corners run round from the bottom left. It shows `span` of the texture, from `top_left`.
  void add_quad(const std::array<Vec3, 4>& corners, Vec2 span = {1, 1}, Vec2 top_left = {}) {
    const uint32_t first = scene.vertices.size();
    const std::array<Vec2, 4> uvs{{{0, span.y}, span, {span.x, 0}, {0, 0}}};
    for (size_t i = 0; i < corners.size(); ++i)
      scene.vertices.push_back({.position = corners[i], .uv = top_left + uvs[i]});
    scene.triangles.push_back({first, first + 1, first + 2});
    scene.triangles.push_back({first, first + 2, first + 3});
    scene.geometries.back().triangle_count += 2;
  }

  /// A card of four quads, folded along its stem and curved towards its tip.
  void add_sprig(Vec3 base, Vec3 along, Vec3 aside) {
    constexpr float kHalf = 0.5F;
    const Vec3 sag = unit(cross(along, aside)) * 0.15F;
    const auto at = [&](float s, float t) {
      const float outward = 2 * s - 1;
      const float onward = 1 - t;
      return base + along * onward + aside * outward + sag * (onward * onward + std::abs(outward));
    };
    for (const auto [s, t] : {Vec2{0, 0}, Vec2{kHalf, 0}, Vec2{0, kHalf}, Vec2{kHalf, kHalf}}) {
      add_quad({at(s, t + kHalf), at(s + kHalf, t + kHalf), at(s + kHalf, t), at(s, t)},
               {kHalf, kHalf}, {s, t});
    }
  }

  void add_tube(Vec3 from, Vec3 to, float first_radius, float last_radius) {
    constexpr int kSides = 10;
    const Vec3 across = unit(cross(to - from, {0.1F, 0, 1}));
    const Vec3 other = unit(cross(to - from, across));
    const auto spoke = [&](int side) {
      const float angle = 2 * kPi * (side % kSides) / kSides;
      return across * std::cos(angle) + other * std::sin(angle);
    };
    for (int side = 0; side < kSides; ++side) {
      add_quad({from + spoke(side) * first_radius, from + spoke(side + 1) * first_radius,
                to + spoke(side + 1) * last_radius, to + spoke(side) * last_radius});
    }
  }
};

void add_tree(Builder& builder) {
  constexpr int kBoughs = 12;
  constexpr int kSprigsPerBough = 40;
  constexpr float kSprigLength = 0.9F;
  Dice dice;
  builder.begin_mesh("trunk", {.colour = {0.2F, 0.11F, 0.05F}});
  builder.add_tube({0, 0, 0}, {0, 3.2F, 0}, 0.22F, 0.08F);
  std::vector<Vec3> tips;
  for (int bough = 0; bough < kBoughs; ++bough) {
    // Successive boughs turn by the golden angle, and the higher ones are shorter.
    const float rise = static_cast<float>(bough) / kBoughs;
    const float spread = 1.4F * std::sqrt(1 - rise);
    tips.push_back(
        {spread * std::cos(2.4F * bough), 2.4F + 1.7F * rise, spread * std::sin(2.4F * bough)});
    builder.add_tube({0, 1.5F + 1.6F * rise, 0}, tips.back(), 0.07F, 0.02F);
  }
  builder.begin_mesh("leaves", {.mode = AlphaMode::Mask, .wrap = {Wrap::Clamp, Wrap::Clamp}},
                     sprig_texture());
  for (const Vec3 tip : tips) {
    for (int sprig = 0; sprig < kSprigsPerBough; ++sprig) {
      const Vec3 outward = dice.in_unit_ball();
      const Vec3 base = tip + outward * 0.35F;
      const Vec3 along = unit(outward) * kSprigLength;
      const Vec3 aside = unit(cross(along, dice.in_unit_ball())) * (kSprigLength / 2);
      builder.add_sprig(base, along, aside);
    }
  }
}

/// In metres: panels of 3 by 1.8, with diamonds of 5 cm.
void add_fence(Builder& builder) {
  constexpr float kWidth = 3;
  constexpr float kHeight = 1.8F;
  constexpr float kDiamond = 0.05F;
  constexpr float kFront = 2.4F;
  builder.begin_mesh("posts", {.colour = {0.3F, 0.32F, 0.35F}});
  for (const float x : {-kWidth, 0.0F, kWidth})
    builder.add_tube({x, 0, kFront}, {x, kHeight + 0.1F, kFront}, 0.04F, 0.04F);
  builder.add_tube({-kWidth, kHeight, kFront}, {kWidth, kHeight, kFront}, 0.025F, 0.025F);
  builder.begin_mesh("chain-link", {.mode = AlphaMode::Mask}, chain_link_texture());
  for (const float left : {-kWidth, 0.0F}) {
    const float right = left + kWidth;
    builder.add_quad({{{left, 0, kFront},
                       {right, 0, kFront},
                       {right, kHeight, kFront},
                       {left, kHeight, kFront}}},
                     {kWidth / kDiamond, kHeight / kDiamond});
  }
}

}  // namespace

Scene builtin_scene(Builtin which) {
  Builder builder;
  if (which != Builtin::Fence) add_tree(builder);
  if (which != Builtin::Tree) add_fence(builder);
  builder.scene.name = which == Builtin::Tree    ? "the built-in tree"
                       : which == Builtin::Fence ? "the built-in fence"
                                                 : "the built-in tree and fence";
  return std::move(builder.scene);
}

}  // namespace warpglass::rt
