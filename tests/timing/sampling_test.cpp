// Sampling and reuse are held to the time of the same launch with every block timed.

#include <gtest/gtest.h>

#include "tests/timing/uneven_launch.h"

namespace warpglass::timing {
namespace {

/// A few units of an H100, with their share of its memory system.
gpu::Description small_gpu() {
  return described("h100",
                   {"units=4", "l2.size=1MiB", "l2.slices=4", "l2.bytes_per_clock=200",
                    "l2.far_bytes_per_clock=100", "dram.pins=256", "launch.overhead=100ns"});
}

constexpr int64_t kLongLaunch = 160'000;

analysis::LaunchProfile time_of(const UnevenLaunch& launch, const Options& options) {
  lab::Rig rig(small_gpu(), UnevenLaunch::kBuffer, options);
  launch.fill(rig);
  return rig.run(launch.kernel);
}

uint32_t number_from(const char* variable, uint32_t otherwise) {
  const char* const text = std::getenv(variable);
  return text != nullptr ? std::stoul(text) : otherwise;
}

TEST(Sampling, HoldsOnSeededUnevenLaunches) {
  const uint32_t first = number_from("WARPGLASS_FIRST_SEED", 0);
  const uint32_t count = number_from("WARPGLASS_UNEVEN_LAUNCHES", 24);
  unsigned sampled = 0;
  unsigned uncovered = 0;
  for (uint32_t seed = first; seed < first + count; ++seed) {
    const UnevenLaunch launch(seed);
    const analysis::LaunchProfile quick = time_of(launch, {.long_launch = kLongLaunch});
    const double error =
        quick.sampled ? quick.time / time_of(launch, {.sample = false}).time - 1 : 0;
    fmt::print("seed {:4}: {:4.0f}% timed, {:+5.1f}% off, {:4.1f}% stated: {}\n", seed,
               100 * quick.timed_fraction, 100 * error, 100 * quick.sampling_error, launch.name);
    EXPECT_LE(std::abs(error), 0.05) << "seed " << seed;
    sampled += quick.sampled;
    uncovered += std::abs(error) > quick.sampling_error;
  }
  EXPECT_LE(uncovered, count / 20);
  EXPECT_GE(sampled, count / 3) << "timing everything is accurate too, but slow";
}

TEST(Sampling, DoesNotDependOnTheHostsThreads) {
  const UnevenLaunch launch(1);
  const analysis::LaunchProfile alone = time_of(launch, {.long_launch = kLongLaunch});
  const analysis::LaunchProfile together =
      time_of(launch, {.long_launch = kLongLaunch, .threads = 3});
  EXPECT_TRUE(alone.sampled);
  EXPECT_EQ(together.cycles, alone.cycles);
  EXPECT_EQ(together.sampling_error, alone.sampling_error);
}

TEST(Sampling, FindsALongBlockThatNoDataPointsTo) {
  const lab::Kernel kernel{
      "mov.b32 %f1, %lane;" + lab::repeat(30, "fma.rn.f32 %f1, %f1, %f1, %f1;") +
          "setp.ne.u32 %p1, %block, 19222; @%p1 bra DONE;" +
          lab::loop(20'000, "fma.rn.f32 %f1, %f1, %f1, %f1;") +
          "DONE: mad.wide.u32 %rd1, %thread, 4, %data; red.global.add.u32 [%rd1], 1;"
          "st.global.f32 [%rd1+4000000], %f1;",
      20'000, 32};
  lab::Rig sampling(small_gpu(), kMiB * 8, {.long_launch = kLongLaunch});
  const analysis::LaunchProfile sampled = sampling.run(kernel);
  EXPECT_LT(sampled.timed_fraction, 0.5);
  EXPECT_WITHIN(sampled.time.count(), lab::Rig(small_gpu(), kMiB * 8).run(kernel).time.count(),
                0.02);
  // The survey must leave no trace, and every block must have run once.
  EXPECT_EQ(std::ranges::count(sampling.buffer<uint32_t>().first(20'000 * 32), 1), 20'000 * 32);
}

TEST(Sampling, FindsBlocksThatStrideDifferently) {
  const lab::Kernel kernel{R"(setp.lt.u32 %p1, %block, 14000; selp.u32 %r1, 4, 128, %p1;
      mad.wide.u32 %rd1, %thread, %r1, %data; ld.global.f32 %f1, [%rd1];)" +
                               lab::repeat(20, "fma.rn.f32 %f1, %f1, %f1, %f1;") +
                               "st.global.f32 [%rd1], %f1;",
                           20'000, 32};
  const analysis::LaunchProfile sampled =
      lab::Rig(small_gpu(), kMiB * 80, {.long_launch = kLongLaunch}).run(kernel);
  EXPECT_TRUE(sampled.sampled);
  EXPECT_WITHIN(sampled.time.count(), lab::Rig(small_gpu(), kMiB * 80).run(kernel).time.count(),
                0.05);
}

TEST(Sampling, TimesEveryBlockIfLoopsFollowAtomics) {
  // The last block to take a ticket has all the work.
  const lab::Kernel kernel{"mov.b32 %f1, %lane;" +
                               lab::repeat(30, "fma.rn.f32 %f1, %f1, %f1, %f1;") +
                               "atom.global.add.u32 %r1, [%data], 1; setp.ne.u32 %p1, %r1, 639999;"
                               "@%p1 bra DONE;" +
                               lab::loop(20'000, "fma.rn.f32 %f1, %f1, %f1, %f1;") +
                               "DONE: st.global.f32 [%data+128], %f1;",
                           20'000, 32};
  EXPECT_FALSE(lab::Rig(small_gpu(), kKiB, {.long_launch = kLongLaunch}).run(kernel).sampled);
}

TEST(Sampling, StaysNearTheFullTimeWhenBlocksAreUneven) {
  // The work of a block grows along the grid, so its first blocks say little about the rest.
  const lab::Kernel ramp{R"(shr.u32 %r1, %block, 8; mov.b32 %f1, %lane;
      MORE: .pragma "nounroll"; )" +
                             lab::repeat(8, "fma.rn.f32 %f1, %f1, %f1, %f1;") + R"(
      sub.u32 %r1, %r1, 1; setp.ge.s32 %p1, %r1, 0; @%p1 bra MORE;
      mad.wide.u32 %rd1, %block, 4, %data; st.global.u32 [%rd1], %block; st.global.f32 [%data+65536], %f1;)",
                         12000, 64};
  const gpu::Description gpu = described("h100", {"units=2"});
  lab::Rig sampling(gpu, kMiB, {.long_launch = 800'000});
  const analysis::LaunchProfile sampled = sampling.run(ramp);
  const analysis::LaunchProfile full = lab::Rig(gpu, kMiB, {.sample = false}).run(ramp);
  EXPECT_TRUE(sampled.sampled);
  EXPECT_LT(sampled.timed_fraction, 0.5);
  EXPECT_WITHIN(sampled.time.count(), full.time.count(), 0.03);
  EXPECT_WITHIN(sampled.counter("sass_warp_instructions"), full.counter("sass_warp_instructions"),
                0.03);
  for (uint32_t block = 0; block < ramp.blocks; ++block)
    ASSERT_EQ(sampling.buffer<uint32_t>()[block], block);
}

/// Each block computes for as many rounds as the table says.
lab::Kernel tabled_rounds(uint32_t blocks) {
  return {R"(mad.wide.u32 %rd1, %block, 4, %data; ld.global.u32 %r1, [%rd1]; mov.b32 %f1, %lane;
      MORE: .pragma "nounroll"; )" +
              lab::repeat(32, "fma.rn.f32 %f1, %f1, %f1, %f1;") + R"(
      sub.u32 %r1, %r1, 1; setp.gt.s32 %p1, %r1, 0; @%p1 bra MORE;
      setp.eq.u32 %p1, %lane, 0; @%p1 red.global.add.u32 [%rd1+65536], 1;
      setp.eq.f32 %p1, %f1, 0f3f000000; @%p1 st.global.f32 [%data+131072], %f1;)",
          blocks, 512};
}

TEST(Sampling, TimesAFewUnitsIfUnevenBlocksOnlyCompute) {
  constexpr uint32_t kBlocks = 3600;
  const gpu::Description gpu = described("h100", {"units=24"});
  for (const bool has_long_block : {false, true}) {
    const auto time = [&](const Options& options) {
      lab::Rig rig(gpu, kMiB, options);
      for (uint32_t block = 0; block < kBlocks; ++block)
        rig.buffer<uint32_t>()[block] = 2 + std::lround(16 * std::pow(std::sin(block / 150.0), 4));
      if (has_long_block) rig.buffer<uint32_t>()[1777] = 1000;
      const analysis::LaunchProfile profile = rig.run(tabled_rounds(kBlocks));
      EXPECT_EQ(std::ranges::count(rig.buffer<uint32_t>().subspan(16384, kBlocks), 1), kBlocks);
      return profile;
    };
    const analysis::LaunchProfile sampled = time({.long_launch = 800'000});
    const analysis::LaunchProfile full = time({.sample = false});
    EXPECT_TRUE(has_long_block || sampled.timed_fraction < 0.3) << sampled.timed_fraction;
    EXPECT_WITHIN(sampled.time.count(), full.time.count(), 0.03);
    EXPECT_WITHIN(sampled.flops, full.flops, 0.03);
    EXPECT_WITHIN(sampled.counter("sass_warp_instructions"), full.counter("sass_warp_instructions"),
                  0.03);
  }
}

TEST(Sampling, ChargesReductionsThatPileUp) {
  const lab::Kernel kernel{
      "mov.b32 %f1, %lane;" + lab::repeat(20, "fma.rn.f32 %f1, %f1, %f1, %f1;") +
          "mad.wide.u32 %rd1, %lane, 4, %data; red.global.add.u32 [%rd1], %f1;",
      30'000, 32};
  const gpu::Description gpu = described("h100", {"units=16", "launch.overhead=100ns"});
  const analysis::LaunchProfile sampled =
      lab::Rig(gpu, kKiB, {.long_launch = kLongLaunch}).run(kernel);
  EXPECT_TRUE(sampled.sampled);
  EXPECT_WITHIN(sampled.time.count(), lab::Rig(gpu, kKiB).run(kernel).time.count(), 0.03);
}

TEST(Sampling, FindsALongBlockAmongEvenOnes) {
  // A survey of some of the blocks would not meet it.
  const lab::Kernel kernel{
      "mov.b32 %f1, %lane;" + lab::repeat(30, "fma.rn.f32 %f1, %f1, %f1, %f1;") +
          "setp.eq.u32 %p1, %block, 9001; @%p1 bra LONG;"
          "st.global.f32 [%data], %f1; exit; LONG:" +
          lab::loop(20'000, "fma.rn.f32 %f1, %f1, %f1, %f1;") + "st.global.f32 [%data+128], %f1;",
      20'000, 32};
  EXPECT_WITHIN(lab::Rig(small_gpu(), kKiB, {.long_launch = kLongLaunch}).run(kernel).time.count(),
                lab::Rig(small_gpu(), kKiB).run(kernel).time.count(), 0.05);
}

TEST(Sampling, StaysNearTheFullTimeWhenBlocksDriftOutOfStep) {
  std::string body = R"(mad.wide.u32 %rd1, %thread, 4, %data; ld.global.f32 %f1, [%rd1];
      mov.u32 %r1, tile; mad.lo.u32 %r1, %lane, 4, %r1; st.shared.f32 [%r1], %f1; bar.sync 0;)";
  for (unsigned step = 128; step > 0; step /= 2) {
    body += fmt::format(R"(setp.ge.u32 %p1, %lane, {0}; @%p1 bra SKIP{0};
        ld.shared.f32 %f2, [%r1+{1}]; ld.shared.f32 %f3, [%r1]; add.f32 %f3, %f3, %f2;
        st.shared.f32 [%r1], %f3; SKIP{0}: bar.sync 0;)",
                        step, 4 * step);
  }
  const lab::Kernel tree{.body = body, .blocks = 6400, .threads = 256, .shared = kKiB};
  const gpu::Description gpu = described("h100", {"units=8"});
  const analysis::LaunchProfile sampled =
      lab::Rig(gpu, kMiB * 8, {.long_launch = 960'000}).run(tree);
  const analysis::LaunchProfile full = lab::Rig(gpu, kMiB * 8, {.sample = false}).run(tree);
  EXPECT_LT(sampled.timed_fraction, 0.5);
  EXPECT_WITHIN(sampled.time.count(), full.time.count(), 0.03);
}

/// Each thread has a key in %r1, which the host may change between launches.
struct KeyedUse {
  const char* name;
  const char* text;
  bool steers;
};

class Reuse : public ::testing::TestWithParam<KeyedUse> {};

TEST_P(Reuse, EndsAsSoonAsDataChangesTheWork) {
  constexpr uint32_t kThreads = 2048;
  const lab::Kernel kernel{
      std::string("mad.wide.u32 %rd1, %thread, 4, %data; ld.global.u32 %r1, [%rd1];"
                  "mov.u32 %r2, tile; mad.wide.u32 %rd2, %r1, 128, %data;") +
          GetParam().text,
      kThreads / 128, 128, 0, kKiB * 8};
  lab::Rig reusing(small_gpu(), kMiB, {});
  lab::Rig exact(small_gpu(), kMiB);
  for (const uint32_t keys : {1, 61, 1}) {
    for (lab::Rig* rig : {&reusing, &exact}) {
      for (uint32_t thread = 0; thread < kThreads; ++thread)
        rig->buffer<uint32_t>()[thread] = thread % keys;
    }
    for (unsigned launch = 0; launch < 12; ++launch) {
      const analysis::LaunchProfile profile = reusing.run(kernel);
      EXPECT_WITHIN(profile.time.count(), exact.run(kernel).time.count(), 0.01);
      if (launch == 0 && keys != 1) {
        EXPECT_EQ(profile.reused, !GetParam().steers);
      } else if (launch == 11) {
        EXPECT_TRUE(profile.reused);
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(
    Keys, Reuse,
    ::testing::Values(
        KeyedUse{"AsValues", "add.u32 %r1, %r1, 1; st.global.u32 [%rd1+65536], %r1;", false},
        KeyedUse{"ToCount", "red.global.add.u32 [%rd2+65536], %lane;", true},
        KeyedUse{"ToGather", "ld.global.u32 %r3, [%rd2+32768]; st.global.u32 [%rd1+65536], %r3;",
                 true},
        KeyedUse{"InBanks", "mad.lo.u32 %r2, %r1, 128, %r2; st.shared.u32 [%r2], %r1;", true},
        KeyedUse{"AsGuards",
                 "setp.eq.u32 %p1, %r1, 0; @%p1 red.global.add.u32 [%data+65536], %lane;", true},
        KeyedUse{"ThroughSharedMemory",
                 "mad.lo.u32 %r3, %lane, 4, %r2; st.shared.u32 [%r3], %r1; bar.sync 0;"
                 "ld.shared.u32 %r4, [%r2+200];"
                 "MORE: sub.u32 %r4, %r4, 1; setp.gt.s32 %p1, %r4, 0; @%p1 bra MORE;"
                 "st.global.u32 [%rd1+65536], %r4;",
                 true}),
    [](const auto& each) { return each.param.name; });

}  // namespace
}  // namespace warpglass::timing
