#include <fmt/core.h>
#include <gtest/gtest.h>

#include <numeric>

#include "tests/lab/machine.h"

namespace warpglass::timing {
namespace {

/// Has divergence, a barrier, shared memory, and loads that depend on each other.
constexpr std::string_view kMixed = R"(
  mad.wide.u32 %rd1, %thread, 4, %data; ld.global.u32 %r1, [%rd1];
  mov.u32 %r2, tile; mad.lo.u32 %r3, %lane, 4, %r2; st.shared.u32 [%r3], %thread;
  bar.sync 0;
  xor.b32 %r4, %lane, 37; mad.lo.u32 %r4, %r4, 4, %r2; ld.shared.u32 %r5, [%r4];
  rem.u32 %r6, %r5, 7;
  MORE: add.u32 %r1, %r1, %r5; sub.u32 %r6, %r6, 1; setp.ge.s32 %p1, %r6, 0; @%p1 bra MORE;
  st.global.u32 [%rd1], %r1;)";

TEST(Simulator, ComputesTheSameAndAccountsForAllTimeAtEveryWaveWidth) {
  for (const unsigned width : {1, 8, 16, 32, 64}) {
    const unsigned threads = width == 1 ? 64 : 192;
    lab::Rig rig(described("h100", {fmt::format("unit.wave_width={}", width)}), kMiB);
    const analysis::LaunchProfile profile = rig.run({std::string(kMixed), 5, threads, 0, kKiB});
    for (uint32_t thread = 0; thread < 5 * threads; ++thread) {
      const uint32_t partner = thread - thread % threads + (thread % threads ^ 37);
      ASSERT_EQ(rig.buffer<uint32_t>()[thread], partner * (partner % 7 + 1)) << width;
    }
    EXPECT_NEAR(std::accumulate(profile.stalls.begin(), profile.stalls.end(), 0.0), 1, 1e-9);
    EXPECT_GT(stalled(profile, Stall::Barrier), 0);
    EXPECT_EQ(profile.counter("global_store_instructions"), 5 * threads / width);
  }
}

TEST(Simulator, CyclesDoNotDependOnTheHostsThreads) {
  const std::string tickets =
      "atom.global.add.u32 %r7, [%data+4000000], 1; and.b32 %r7, %r7, 1023;"
      "mad.wide.u32 %rd2, %r7, 512, %data; ld.global.u32 %r8, [%rd2+2000000];"
      "st.global.u32 [%rd1], %r8;";
  for (const std::string& body : {std::string(kMixed), std::string(kMixed) + tickets}) {
    const auto run = [&](unsigned threads) {
      return lab::Rig(described("h100"), kMiB * 4, {.threads = threads})
          .run({body, 1500, 128, 0, kKiB});
    };
    const analysis::LaunchProfile alone = run(1);
    for (const unsigned threads : {2, 5}) {
      const analysis::LaunchProfile together = run(threads);
      EXPECT_EQ(together.cycles, alone.cycles);
      EXPECT_EQ(together.stalls, alone.stalls);
    }
  }
}

TEST(Simulator, TheClockShowsALoadsLatency) {
  const gpu::Description gpu = described("h100");
  lab::Rig rig(gpu, kKiB);
  rig.run({R"(ld.global.u32 %r1, [%data]; cvt.u64.u32 %rd1, %r1; add.s64 %rd1, %rd1, %data;
      st.global.u32 [%rd1+512], %r1;
      mov.u32 %r2, %clock; ld.global.cg.u32 %r3, [%rd1]; st.global.u32 [%rd1+4], %r3;
      mov.u32 %r4, %clock; sub.u32 %r4, %r4, %r2; st.global.u32 [%data+8], %r4;)"});
  EXPECT_NEAR(rig.buffer<uint32_t>()[2], gpu.l2.latency.count(), 20);
}

TEST(Simulator, BlocksThatWaitForEachOtherFinish) {
  // Each block spins until the one before it has raised its flag.
  lab::Rig rig(described("h100"), kMiB);
  const analysis::LaunchProfile profile = rig.run({R"(mad.wide.u32 %rd1, %block, 4, %data;
      SPIN: ld.volatile.global.u32 %r1, [%rd1]; setp.ne.u32 %p1, %r1, %block; @%p1 bra SPIN;
      add.u32 %r1, %r1, 1; st.volatile.global.u32 [%rd1+4], %r1;)",
                                                   200, 32});
  EXPECT_EQ(rig.buffer<uint32_t>()[200], 200U);
  EXPECT_EQ(profile.limiter, analysis::Limiter::Latency);
}

TEST(Simulator, NamedBarriersLetAProducerRunOn) {
  // The consumer comes late to the barrier, and each side then reads the clock.
  const auto lead_of_producer = [](const char* gpu, const std::string& arrival) {
    const std::string body = "setp.lt.u32 %p1, %lane, 64; @%p1 bra PRODUCE;" + lab::loop(100, "") +
                             R"(bar.sync 1, 128;
        ld.shared.u32 %r1, [tile]; mov.u32 %r2, %clock; st.global.v2.u32 [%data], {%r1, %r2}; ret;
        PRODUCE: st.shared.u32 [tile], 42;)" +
                             arrival + R"( 1, 128;
        mov.u32 %r2, %clock; st.global.u32 [%data+8], %r2;)";
    lab::Rig rig(described(gpu), kKiB);
    rig.run({body, 1, 128, 0, kKiB});
    const std::span<int32_t> words = rig.buffer<int32_t>();
    EXPECT_EQ(words[0], 42);
    return words[1] - words[2];
  };
  for (const char* gpu : {"h100", "hd7950", "a770"}) {
    EXPECT_GT(lead_of_producer(gpu, "bar.arrive"), 500) << gpu;
    EXPECT_LT(lead_of_producer(gpu, "bar.sync"), 250) << gpu;
  }
}

TEST(Simulator, CachesStayWarmOnlyWhenAsked) {
  const lab::Kernel copy{
      "mad.wide.u32 %rd1, %thread, 4, %data; ld.global.u32 %r1, [%rd1];"
      "st.global.u32 [%rd1], %r1;",
      256, 256};
  for (const bool is_cold : {true, false}) {
    lab::Rig rig(described("h100"), kMiB, {.cold_caches = is_cold});
    rig.run(copy);
    EXPECT_EQ(rig.run(copy).counter("dram_read_bytes"), is_cold ? 256 * 256 * 4 : 0);
  }
}

}  // namespace
}  // namespace warpglass::timing
