// Whole frames, through the ray tracing unit and the shaders.

#include <gtest/gtest.h>

#include <sstream>

#include "gpu/load.h"
#include "rt/scene/builtin.h"
#include "rt/scene/gltf.h"
#include "rt/study.h"
#include "tests/rt/embree_peer.h"

namespace warpglass::rt {
namespace {

Study draw(const Scene& scene, const StudySettings& settings) {
  static const gpu::Description gpu = gpu::load(kDefaultGpu);
  return study(scene, gpu, settings);
}

AnyHitWork work_in(const Study& study, Mode mode) { return study.in(mode)->tally.any_hit(); }

double skipped_by(const Study& study, Mode mode) {
  const double all = work_in(study, Mode::None).alpha_tests;
  return 1 - work_in(study, mode).alpha_tests / all;
}

TEST(Modes, DrawTheSamePictureOfRandomTextures) {
  uint64_t tests_skipped = 0;
  for (unsigned seed = 0; seed < 16; ++seed) {
    const Scene scene = random_scene(seed, {AlphaMode::Mask, AlphaMode::Blend, AlphaMode::Mask});
    const Study study = draw(scene, {.render = {48, 40}, .level = seed % 8});
    ASSERT_EQ(study.renderings.size(), kModes.size());
    for (const Rendering& one : study.renderings) {
      ASSERT_TRUE(one.picture == study.renderings[0].picture) << seed << " " << name_of(one.mode);
      EXPECT_EQ(one.tally.rays, study.renderings[0].tally.rays);
    }
    tests_skipped +=
        work_in(study, Mode::None).alpha_tests - work_in(study, Mode::Stoc3).alpha_tests;
  }
  EXPECT_GT(tests_skipped, 5000);
}

TEST(Modes, SkipWhatEachIsMeantTo) {
  const Study tree = draw(builtin_scene(Builtin::Tree), {.render = {64, 64}});
  const auto [none, software, stoc1, stoc3] =
      std::array{work_in(tree, Mode::None), work_in(tree, Mode::Software),
                 work_in(tree, Mode::Stoc1), work_in(tree, Mode::Stoc3)};
  EXPECT_TRUE(tree.pictures_agree());
  EXPECT_EQ(none.alpha_tests, none.launches);
  EXPECT_EQ(software.launches, none.launches);
  EXPECT_EQ(software.alpha_tests, stoc3.alpha_tests);
  EXPECT_EQ(stoc1.launches, stoc1.alpha_tests);
  EXPECT_EQ(stoc3.launches, stoc3.alpha_tests);
  EXPECT_GT(skipped_by(tree, Mode::Stoc3), 0.75);
  EXPECT_LT(stoc1.alpha_tests, none.alpha_tests);
  EXPECT_GT(stoc1.alpha_tests, stoc3.alpha_tests);
  EXPECT_EQ(tree.in(Mode::Stoc1)->bvh_bytes, tree.in(Mode::None)->bvh_bytes);
  EXPECT_GT(tree.in(Mode::Stoc3)->bvh_bytes, tree.in(Mode::Stoc1)->bvh_bytes);
  EXPECT_LT(tree.in(Mode::Stoc3)->profile.cycles, tree.in(Mode::None)->profile.cycles);

  const Study fence = draw(builtin_scene(Builtin::Fence), {.render = {64, 64}});
  EXPECT_LT(skipped_by(fence, Mode::Stoc3), 0.25);
}

TEST(Modes, LeaveAnEmulatedLeafToTheShader) {
  const Study study = draw(random_scene(2, {AlphaMode::Mask}),
                           {.render = {48, 48}, .level = 5, .emulated = {"mesh 0"}});
  EXPECT_TRUE(study.pictures_agree());
  for (const Mode mode : {Mode::Stoc1, Mode::Stoc3}) {
    EXPECT_EQ(work_in(study, mode).launches, work_in(study, Mode::None).launches);
    EXPECT_EQ(work_in(study, mode).alpha_tests, work_in(study, Mode::Software).alpha_tests);
    EXPECT_GT(skipped_by(study, mode), 0);
  }
}

TEST(Timing, DoesNotDependOnTheHostsThreads) {
  const Scene scene = builtin_scene(Builtin::TreeAndFence);
  const auto with = [&](unsigned threads) {
    return draw(scene, {.mode = Mode::Stoc3, .render = {64, 64, threads}}).renderings[0];
  };
  const Rendering alone = with(1);
  const Rendering shared = with(3);
  EXPECT_EQ(alone.profile.cycles, shared.profile.cycles);
  EXPECT_TRUE(alone.picture == shared.picture);
}

TEST(Timing, FollowsTheUnitAndTheMemoryBehindIt) {
  const Scene scene = builtin_scene(Builtin::Tree);
  const auto cycles_with = [&](const std::vector<std::string>& overrides) {
    const StudySettings settings{.mode = Mode::None, .render = {32, 32}};
    return study(scene, gpu::load(kDefaultGpu, overrides), settings).renderings[0].profile.cycles;
  };
  const Cycles usual = cycles_with({});
  for (const char* slower : {"ray_tracing.box_tests=0.1", "ray_tracing.triangle_tests=0.02",
                             "ray_tracing.dispatch_latency=1000", "dram.bandwidth=1"})
    EXPECT_GT(cycles_with({slower}), usual) << slower;
}

/// The darkest ground below level sheets of these alphas, from the lowest sheet up, in linear red.
/// They are white and lit, so nothing seen through them is darker than their shadow.
double shadow_below(const std::vector<float>& alphas) {
  Scene scene;
  // This speck sets where the ground is.
  add_mesh(scene, {}, card({0, 0, 0}, {1e-3F, 0, 0}, {0, 0, 1e-3F}));
  float height = 1;
  for (const float alpha : alphas) {
    add_mesh(scene, {.mode = AlphaMode::Blend, .alpha = alpha},
             card({-1, height, -0.5F}, {1, 0, 0}, {0, 0, 1}));
    height += 0.02F;
  }
  const Study study = draw(scene, {.mode = Mode::Stoc3, .render = {48, 48}});
  const Rgba darkest = std::ranges::min(study.renderings[0].picture.pixels, {}, &Rgba::red);
  return std::pow(darkest.red / 255.0, 2.2);
}

TEST(Shadows, ThroughBlendMultiplyTransmittancesInAnyOrder) {
  const double black = shadow_below({1, 1, 1});
  const double full = shadow_below({0, 0, 0}) - black;
  const double mixed = shadow_below({0.2F, 0.5F, 0.4F});
  EXPECT_NEAR((shadow_below({0, 0.5F, 0}) - black) / full, 0.5, 0.02);
  EXPECT_NEAR((mixed - black) / full, 0.8 * 0.5 * 0.6, 0.02);
  EXPECT_EQ(shadow_below({0.4F, 0.2F, 0.5F}), mixed);
  EXPECT_EQ(shadow_below({0.2F, 1, 0.4F}), black);
}

void expect_embrees_hits(const Scene& scene, uint32_t side) {
  const EmbreePeer peer(scene);
  uint64_t rays = 0;
  uint64_t hits = 0;
  uint64_t disagreements = 0;
  const auto compare = [&](const Ray& ray, const Hit& hit, uint32_t instance) {
    ++rays;
    hits += hit.flags & Hit::kFound;
    disagreements += peer.agrees(ray, hit, instance) ? 0 : 1;
  };
  draw(scene, {.mode = Mode::Stoc3, .render = {side, side, 1, compare}});
  std::cout << scene.name << ": " << disagreements << " of " << rays << " rays differ\n";
  EXPECT_GT(hits, rays / 50);
  EXPECT_LE(disagreements * 10'000, rays);
}

TEST(Embree, FindsTheSameHitsInTheBuiltInScene) {
  expect_embrees_hits(builtin_scene(Builtin::TreeAndFence), 192);
}

TEST(Embree, FindsTheSameHitsInMirroredAndShearedInstances) {
  Scene scene = random_scene(7, {AlphaMode::Mask, AlphaMode::Opaque, AlphaMode::Mask});
  scene.name = "random cards";
  // A sampler rounds its weights, which on noise would outweigh what is compared here.
  for (Material& material : scene.materials) material.is_bilinear = false;
  expect_embrees_hits(scene, 192);
}

// WARPGLASS_TEST_SCENES=a.glb:b.gltf adds files of your own.
TEST(Embree, FindsTheSameHitsInGivenFiles) {
  expect_embrees_hits(load_gltf("tests/rt/hedge.gltf"), 128);
  const char* given = std::getenv("WARPGLASS_TEST_SCENES");
  std::istringstream paths(given != nullptr ? given : "");
  for (std::string path; std::getline(paths, path, ':');) expect_embrees_hits(load_gltf(path), 512);
}

}  // namespace
}  // namespace warpglass::rt
