// The masks and the records that hold them.

#include <gtest/gtest.h>

#include <cstring>

#include "rt/bvh/encoder.h"
#include "rt/masks/bake.h"
#include "tests/rt/scenes.h"

namespace warpglass::rt {
namespace {

TEST(Pieces, AreNumberedAsVulkanDoes) {
  const std::vector<std::pair<Vec2, std::array<uint32_t, 3>>> vectors = {
      {{0.1F, 0.1F}, {0, 0, 1}},
      {{0.3F, 0.35F}, {1, 5, 21}},
      {{0.7F, 0.1F}, {2, 9, 39}},
      {{0.1F, 0.7F}, {3, 13, 54}},
      {{0.55F, 0.4F}, {2, 11, 47}}};
  for (const auto& [point, pieces] : vectors) {
    for (unsigned level = 1; level <= 3; ++level)
      EXPECT_EQ(piece_at(point.x, point.y, level), pieces[level - 1]);
  }
}

TEST(Pieces, AreFoundWhereSplittingPutsThemAtEveryLevel) {
  Random random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    std::array<Vec2, 3> corners{{{0, 0}, {1, 0}, {0, 1}}};
    uint32_t piece = 0;
    for (unsigned level = 1; level <= kFinestLevel; ++level) {
      const uint32_t digit = random.below(4);
      corners = split(corners, [](Vec2 a, Vec2 b) { return (a + b) * 0.5F; })[digit];
      piece = 4 * piece + digit;
      const Vec2 centre = (corners[0] + corners[1] + corners[2]) * (1.0F / 3);
      ASSERT_EQ(piece_at(centre.x, centre.y, level), piece) << level;
    }
  }
}

TEST(Pieces, IncludeTheTrianglesEdges) {
  for (const Vec2 point : {Vec2{1, 0}, Vec2{0, 1}, Vec2{0.5F, 0.5F}, Vec2{0.6F, 0.400001F}}) {
    for (unsigned level = 0; level <= kFinestLevel; ++level)
      EXPECT_LT(piece_at(point.x, point.y, level), pieces_at(level));
  }
}

bool contradicts(Opacity state, const Material& material, double alpha) {
  const bool is_mask = material.mode == AlphaMode::Mask;
  if (state == Opacity::Opaque) return alpha < (is_mask ? material.cutoff : 1);
  return state == Opacity::Transparent && (is_mask ? alpha >= material.cutoff : alpha > 0);
}

TEST(Bake, NeverContradictsTheFilteredTexture) {
  std::array<unsigned, 4> seen{};
  for (unsigned seed = 0; seed < 40; ++seed) {
    const Scene scene = random_scene(seed, {AlphaMode::Mask, AlphaMode::Blend});
    const Masks masks = bake(scene, seed % 8, 1);
    Random random(seed);
    for (int trial = 0; trial < 4000; ++trial) {
      const Geometry& geometry = scene.geometries[random.below(2)];
      const Material& material = scene.material_of(geometry);
      const uint32_t triangle = geometry.first_triangle + random.below(geometry.triangle_count);
      // Half of the points lie on the borders of pieces.
      const float u = trial % 2 == 0 ? random.between(0, 1) : random.below(17) / 16.0F;
      const float v = random.between(0, 1 - u);
      const Opacity state = masks.state_of(triangle, u, v);
      ++seen[static_cast<size_t>(state)];
      ASSERT_FALSE(contradicts(state, material, alpha_at(scene, material, triangle, u, v)))
          << "seed " << seed << ", triangle " << triangle << " at " << u << ", " << v;
    }
  }
  for (const unsigned count : seen) EXPECT_GT(count, 10'000);
}

TEST(Bake, DoesNotDependOnTheThreads) {
  const Scene scene = random_scene(3, {AlphaMode::Mask, AlphaMode::Blend});
  const Masks alone = bake(scene, 7, 1);
  const Masks shared = bake(scene, 7, 3);
  EXPECT_EQ(alone.indices, shared.indices);
  EXPECT_EQ(alone.data, shared.data);
}

/// One card, after a degenerate triangle, whose texture is solid where s is below 0.6.
Scene cut_card() {
  Scene scene;
  Picture& texture = scene.textures.emplace_back(100, 1);
  for (uint32_t x = 60; x < texture.width; ++x) texture.at(x, 0).alpha = 0;
  std::vector<Vertex> corners = card({1, 2, 3}, {4, 0, 0}, {0, 5, 0});
  corners.insert(corners.begin(), 3, Vertex{});
  add_mesh(scene, {.mode = AlphaMode::Mask, .texture = 1, .wrap = {Wrap::Clamp, Wrap::Clamp}},
           corners);
  return scene;
}

TEST(Bake, GivesATriangleOfOneStateASpecialIndex) {
  Scene scene = cut_card();
  EXPECT_EQ(bake(scene, 4, 1).indices, (std::vector{-2, 0, 1}));
  scene.materials[0].cutoff = 1.5F;
  const Masks masks = bake(scene, 4, 1);
  EXPECT_EQ(masks.indices, (std::vector{-1, -1, -1}));
  EXPECT_TRUE(masks.data.empty());
}

/// The BVH of `cut_card`, read as bytes at the published offsets and not through the structures.
class Records {
 public:
  static constexpr uint64_t kAddress = 0x10000;
  static constexpr uint64_t kMasksAddress = 0x500000;

  Records(Mode mode, bool is_emulated) {
    const Scene scene = cut_card();
    const Bvh bvh = build_bvh(scene, 1);
    masks = bake(scene, 5, 1);
    const Encoder encoder{scene, bvh, masks, mode, {is_emulated}};
    bytes.resize(encoder.size().count());
    encoder.write(bytes.data(), kAddress, kMasksAddress);
    instance = 64 * at<int32_t>(12);
    root = at<uint64_t>(instance + 8) - kAddress;
    leaf = root + 64 * at<int32_t>(root + 12);
  }

  template <class Number>
  Number at(size_t offset) const {
    Number number;
    std::memcpy(&number, &bytes.at(offset), sizeof number);
    return number;
  }

  Masks masks;
  std::vector<std::byte> bytes;
  size_t instance = 0;
  size_t root = 0;
  size_t leaf = 0;
};

// The second triangle is one on from the first, its corners are v0, v2 and v3, and it is the last.
constexpr uint32_t kPlainQuad = 1 | 0 << 16 | 2 << 18 | 3 << 20 | 1 << 22;
// These pieces lie where s is at most a half: piece 0 of the first, and 0, 1 and 3 of the second.
constexpr uint32_t kStoc1Bits = 0b0001 << 8 | 0b1011 << 24;

TEST(Records, AQuadLeafIsAsPublished) {
  const Records records(Mode::None, false);
  EXPECT_EQ(records.bytes.size(), 64 + 128 + 64 + 64);
  EXPECT_EQ(records.at<uint32_t>(records.leaf), 0xff000000);
  EXPECT_EQ(records.at<uint32_t>(records.leaf + 4), 0);
  EXPECT_EQ(records.at<uint32_t>(records.leaf + 8), 1);
  EXPECT_EQ(records.at<uint32_t>(records.leaf + 12), kPlainQuad);
  using Corners = std::array<float, 12>;
  EXPECT_EQ(records.at<Corners>(records.leaf + 16), (Corners{1, 2, 3, 5, 2, 3, 5, 7, 3, 1, 7, 3}));
}

TEST(Records, Stoc1FitsInTheSameLeaf) {
  const Records records(Mode::Stoc1, false);
  EXPECT_EQ(records.bytes.size(), Records(Mode::None, false).bytes.size());
  EXPECT_EQ(records.at<uint32_t>(records.leaf + 12), kPlainQuad | kStoc1Bits);
  EXPECT_EQ(Records(Mode::Stoc1, true).at<uint32_t>(records.leaf + 12),
            kPlainQuad | kStoc1Bits | 1 << 5 | 1 << 6);
}

TEST(Records, Stoc3AddsMasksPointersAndLevels) {
  const Records records(Mode::Stoc3, true);
  EXPECT_EQ(records.bytes.size(), Records(Mode::Stoc1, true).bytes.size() + 64);
  EXPECT_EQ(records.at<uint8_t>(records.root + 22) & 3, 2) << "the blocks of the first child";
  for (size_t triangle = 0; triangle < 2; ++triangle) {
    const auto opaque = records.at<uint64_t>(records.leaf + 64 + 16 * triangle);
    const auto transparent = records.at<uint64_t>(records.leaf + 72 + 16 * triangle);
    // Of the 8 strips across s, 4 are solid and 3 are clear. They widen with s in the first.
    EXPECT_EQ(std::popcount(opaque), triangle == 0 ? 1 + 3 + 5 + 7 : 15 + 13 + 11 + 9);
    EXPECT_EQ(std::popcount(transparent), triangle == 0 ? 11 + 13 + 15 : 5 + 3 + 1);
    EXPECT_EQ(opaque >> piece_at(0.01F, 0.01F, 3) & 1, 1);
    EXPECT_EQ(transparent >> piece_at(0.98F, 0.01F, 3) & 1, 1);
    const size_t full = records.leaf + 96 + 16 * triangle;
    EXPECT_EQ(records.at<uint64_t>(full), Records::kMasksAddress + 256 * triangle);
    EXPECT_EQ(records.at<uint8_t>(full + 8), 5);
    EXPECT_EQ(records.at<uint8_t>(full + 9), 1);
  }
}

TEST(Records, ANodesBoxesEncloseItsChildrenTightlyAtAnyScale) {
  Random random(5);
  for (int trial = 0; trial < 2000; ++trial) {
    const float scale = std::exp2(random.between(-30, 30));
    const Vec3 middle = random.in_cube(scale * 100);
    Hierarchy::Node node{.count = 1 + random.below(kNodeWidth)};
    for (uint32_t child = 0; child < 2 * node.count; ++child)
      node.slots[child / 2].box.include(middle + random.in_cube(scale));
    const auto bytes = std::bit_cast<std::array<uint8_t, 64>>(quantise(node));
    for (unsigned axis = 0; axis < 3; ++axis) {
      float origin = 0;
      std::memcpy(&origin, &bytes[4 * axis], sizeof origin);
      const float step = std::ldexp(1.0F, static_cast<int8_t>(bytes[18 + axis]) - 8);
      for (uint32_t child = 0; child < node.count; ++child) {
        const float lower = origin + step * bytes[28 + 12 * axis + child];
        const float upper = origin + step * bytes[34 + 12 * axis + child];
        const Box& box = node.slots[child].box;
        ASSERT_LE(lower, box.lower[axis]);
        ASSERT_GE(upper, box.upper[axis]);
        ASSERT_LT(upper - lower, box.upper[axis] - box.lower[axis] + scale / 25);
      }
    }
  }
}

}  // namespace
}  // namespace warpglass::rt
