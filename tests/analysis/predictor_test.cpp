#include <gtest/gtest.h>

#include "tests/lab/machine.h"

namespace warpglass::analysis {
namespace {

TEST(Predictor, NamesABankConflictWithItsLineAndDegree) {
  const LaunchProfile profile = lab::measure_shared_bandwidth(described("h100"), 132, 8).profile;
  EXPECT_EQ(profile.limiter, Limiter::Shared);
  const std::string round =
      "and.b32 %r1, %lane, 31; mov.u32 %r2, tile; mad.lo.u32 %r2, %r1, 32, %r2;\n" +
      lab::loop(400, "ld.volatile.shared.u32 %r3, [%r2];");
  const lab::Kernel kernel{round, 132, 256, 0, kKiB};
  const LaunchProfile advised = lab::Rig(described("h100"), kKiB).run(kernel);
  ASSERT_FALSE(advised.advice.empty());
  EXPECT_NE(advised.advice[0].text.find("8-way"), std::string::npos);
  const std::string text = lab::Rig::text_of(kernel);
  EXPECT_EQ(advised.advice[0].line,
            1 + std::count(text.begin(), text.begin() + text.find("ld.vol"), '\n'));
}

TEST(Predictor, AdvisesMoreBlocksForAGridStrideLoop) {
  const auto on_grid = [](unsigned blocks) {
    const lab::Kernel kernel{R"(mov.u32 %r1, %ctaid.x; mov.u32 %r2, %nctaid.x;
        MORE: mad.lo.u32 %r3, %r1, 256, %tid.x; mad.wide.u32 %rd1, %r3, 4, %data;
        ld.global.u32 %r3, [%rd1]; add.u32 %r3, %r3, 1; st.global.u32 [%rd1], %r3;
        add.u32 %r1, %r1, %r2; setp.lt.u32 %p1, %r1, 1024; @%p1 bra MORE;)",
                             blocks, 256};
    return lab::Rig(described("h100"), kMiB).run(kernel);
  };
  const LaunchProfile few = on_grid(8);
  ASSERT_FALSE(few.advice.empty());
  EXPECT_EQ(few.advice[0].kind, "idle_units");
  EXPECT_NEAR(few.advice[0].speedup / (few.time / on_grid(1024).time), 1, 0.35);
}

/// Each thread loops as often as the buffer's first word says.
const lab::Kernel kCounted{R"(ld.global.u32 %r1, [%data];
    MORE: sub.u32 %r1, %r1, 1; setp.gt.s32 %p1, %r1, 0; @%p1 bra MORE;
    st.global.u32 [%data+4], %r1;)",
                           4, 64};

unsigned launches_until_reuse(lab::Rig& rig, const lab::Kernel& kernel, unsigned most) {
  unsigned launches = 1;
  while (launches < most && !rig.run(kernel).reused) ++launches;
  return launches;
}

TEST(Predictor, ReusesATimeThatRepeatsUntilTheDataSteersElsewhere) {
  lab::Rig rig(described("h100"), kKiB, {});
  rig.buffer<uint32_t>()[0] = 100;
  EXPECT_EQ(launches_until_reuse(rig, kCounted, 20), 10U);
  const LaunchProfile reused = rig.run(kCounted);
  EXPECT_TRUE(reused.reused);

  rig.buffer<uint32_t>()[0] = 10'000;
  const LaunchProfile longer = rig.run(kCounted);
  EXPECT_FALSE(longer.reused);
  EXPECT_GT(longer.time, reused.time * 5);
}

TEST(Predictor, NeverReusesWithoutSamplingOrForAKernelThatReadsTheClock) {
  lab::Rig unsampled(described("h100"), kKiB, {.sample = false});
  EXPECT_EQ(launches_until_reuse(unsampled, kCounted, 20), 20U);
  lab::Rig rig(described("h100"), kKiB, {});
  EXPECT_EQ(launches_until_reuse(rig, {"mov.u32 %r1, %clock; st.global.u32 [%data], %r1;"}, 20),
            20U);
}

}  // namespace
}  // namespace warpglass::analysis
