// Each GPU does what its sources say, as measured by kernels.

#include <gtest/gtest.h>

#include "gpu/thread_id.h"
#include "support/error.h"
#include "tests/lab/machine.h"

namespace warpglass::lab {
namespace {

using enum Arithmetic;

double per_clock(const gpu::Description& gpu, Arithmetic arithmetic) {
  return measure_rate(gpu, arithmetic).per_clock;
}

double latency_ns(const gpu::Description& gpu, Path path) {
  return measure_latency(gpu, path) * 1e3 / gpu.clock.count();
}

TEST(Hd6950, RatesFollowItsSlots) {
  const gpu::Description gpu = described("hd6950");
  // The loop's own bundles and its clause switches take the rest.
  EXPECT_WITHIN(per_clock(gpu, Fp32Add), 64, 0.09);
  EXPECT_WITHIN(per_clock(gpu, Int32Add), 64, 0.09);
  EXPECT_WITHIN(per_clock(gpu, Fp64Fma), 16, 0.05);
  EXPECT_LT(per_clock(gpu, Int64Add), 32);
  EXPECT_LE(per_clock(gpu, Int16Add), per_clock(gpu, Int32Add));
}

TEST(Hd6950, VectorWidthGivesClpeaksFigures) {
  const gpu::Description gpu = described("hd6950", {"units=24", "clock.mhz=880"});
  EXPECT_WITHIN(measure_teraflops(gpu, Fp32Fma, 1), 0.674, 0.1);
  EXPECT_WITHIN(measure_teraflops(gpu, Fp32Fma, 2), 1.346, 0.1);
  EXPECT_WITHIN(measure_teraflops(gpu, Fp32Fma, 4), 2.601, 0.1);
  const Rate scalar = measure_rate(gpu, Fp32Fma, 4 * gpu.units, 1);
  EXPECT_NE(scalar.profile.explanation.find("VLIW slots 25% full"), std::string::npos);
}

TEST(Rx6900Xt, CuModeHalvesAllButSpecialFunctions) {
  const gpu::Description wgp = described("rx6900xt");
  const gpu::Description cu = described("rx6900xt", {"mode=cu"});
  EXPECT_WITHIN(per_clock(wgp, Fp32Fma), 128, 0.05);
  EXPECT_WITHIN(per_clock(cu, Fp32Fma), 64, 0.05);
  EXPECT_WITHIN(per_clock(wgp, Int16Add), 256, 0.05);
  EXPECT_WITHIN(per_clock(cu, ReciprocalRoot), per_clock(wgp, ReciprocalRoot), 0.02);
}

TEST(Rx6900Xt, ScalarIsQuickerThanTextureThanVector) {
  const gpu::Description gpu = described("rx6900xt");
  EXPECT_LT(measure_latency(gpu, Path::Scalar), measure_latency(gpu, Path::Texture));
  EXPECT_LT(measure_latency(gpu, Path::Texture), measure_latency(gpu, Path::Vector));
}

TEST(Rx6900Xt, OutrunsTheHd6950ByThePublishedFactors) {
  const gpu::Description recent = described("rx6900xt");
  const gpu::Description old = described("hd6950");
  const double l2 = measure_cache_bandwidth(recent, kMiB * 3, 4 * recent.units).per_second /
                    measure_cache_bandwidth(old, kKiB * 384, 4 * old.units).per_second;
  EXPECT_WITHIN(l2, 10, 0.25);
  EXPECT_WITHIN(measure_dram_bandwidth(recent).per_second / measure_dram_bandwidth(old).per_second,
                3, 0.2);
  EXPECT_LT(latency_ns(recent, Path::Shared), latency_ns(old, Path::Shared) / 4);
}

TEST(Rx6900Xt, CuModeRampsLaterToTheSameInfinityCachePeak) {
  const auto rate = [](const std::string& mode, unsigned blocks) {
    // A smaller L2 lets a small footprint, which is quick to simulate, miss it all the time.
    const gpu::Description gpu = described("rx6900xt", {"mode=" + mode, "l2.size=256KiB"});
    return measure_cache_bandwidth(gpu, kMiB * 8, blocks, 1024).per_clock;
  };
  EXPECT_LT(rate("cu", 8), 0.85 * rate("wgp", 8));
  EXPECT_WITHIN(rate("cu", 40), rate("wgp", 40), 0.05);
}

TEST(Hd530, LocalMemoryIsAsSlowAsTheHd6950sAndNarrower) {
  const gpu::Description intel = described("hd530");
  const gpu::Description amd = described("hd6950");
  EXPECT_WITHIN(latency_ns(intel, Path::Shared), latency_ns(amd, Path::Shared), 0.15);
  EXPECT_LT(measure_shared_bandwidth(intel, 1).per_second,
            measure_shared_bandwidth(amd, 1).per_second);
}

TEST(Power, OnlyTheRx7900XtxBendsItsFirstLevelBandwidth) {
  const auto scaling = [](const std::string& name) {
    const gpu::Description gpu = described(name);
    const Rate one = measure_cache_bandwidth(gpu, kKiB * 4, 1, 1024);
    const Rate all = measure_cache_bandwidth(gpu, kKiB * 4, gpu.units, 1024);
    EXPECT_EQ(one.profile.clock, gpu.clock);
    return all.per_second / gpu.units / one.per_second;
  };
  EXPECT_LT(scaling("rx7900xtx"), 0.85);
  EXPECT_WITHIN(scaling("rx6900xt"), 1, 0.03);
  EXPECT_WITHIN(scaling("hd6950"), 1, 0.03);
}

TEST(Xe, ThreadsPerEngineAreTheCompilers) {
  for (const auto& [registers, threads] :
       {std::pair{32U, 10U}, {64, 10}, {96, 10}, {128, 8}, {160, 6}, {192, 5}, {256, 4}}) {
    EXPECT_EQ(gpu::waves_that_fit(described("xe3"), registers), threads);
    for (const char* earlier : {"b580", "a770"}) {
      EXPECT_EQ(gpu::waves_that_fit(described(earlier), registers), registers <= 128 ? 8U : 4U);
    }
  }
}

TEST(Xe, MoreTokensKeepMoreLoadsInFlight) {
  const analysis::LaunchProfile many = run_independent_loads(described("xe3"), 32, 128);
  const analysis::LaunchProfile few =
      run_independent_loads(described("xe3", {"unit.tokens=16"}), 32, 128);
  EXPECT_LT(many.counter("kernel_cycles"), 0.75 * few.counter("kernel_cycles"));
  EXPECT_EQ(stalled(many, timing::Stall::Tokens), 0);
  EXPECT_GT(stalled(few, timing::Stall::Tokens), 0.3);
  // Xe2's threads share 128 tokens, so half as many threads have twice as many.
  EXPECT_GT(stalled(run_independent_loads(described("b580"), 32, 128), timing::Stall::Tokens), 0.3);
  EXPECT_EQ(stalled(run_independent_loads(described("b580"), 32, 256), timing::Stall::Tokens), 0);
}

TEST(Xe, OnlyXe3RunsSparseProductsTwiceAsFast) {
  const auto gain = [](const gpu::Description& gpu) {
    return per_clock(gpu, SparseMatrix) / per_clock(gpu, DenseMatrix);
  };
  EXPECT_WITHIN(gain(described("xe3")), 2, 0.05);
  EXPECT_WITHIN(gain(described("b580")), 1, 0.05);
}

TEST(Xe, Sr0NamesEachThreadAndBoundsTheTopology) {
  EXPECT_EQ(gpu::thread_id(described("a770"), 31, 15, 7), 0b111'11'11'0'11'0'111U);
  EXPECT_EQ(gpu::thread_id(described("b580"), 19, 7, 7), 0b100'0'11'0'111'0'111U);
  const gpu::Description largest = described("xe3", {"units_per_cluster=16", "units=256"});
  EXPECT_EQ(gpu::thread_id(largest, 255, 7, 9), 0b1111'00'1111'0'111'1001U);
  EXPECT_EQ(Rig(largest, kKiB).run({"", 512, 64}).counter("sass_warp_instructions"), 512 * 4);
  EXPECT_THROW(described("xe3", {"units_per_cluster=16", "units=257"}), Error);
  EXPECT_THROW(described("a770", {"units=33"}), Error);
  EXPECT_THROW(described("b580", {"units_per_cluster=5"}), Error);
}

TEST(Rtx4090, SaxpyComesNearTheDerivedBandwidth) {
  const gpu::Description gpu = described("rtx4090");
  EXPECT_DOUBLE_EQ(gpu.dram.bandwidth.count(), 1008);
  EXPECT_NEAR(gpu.host.bandwidth.count(), 31.508, 0.001);
  constexpr uint32_t kFloats = 1 << 26;
  const double share = 12.0 * kFloats / run_saxpy(gpu, kFloats).time.count() / 1008;
  EXPECT_GT(share, 0.85);
  EXPECT_LT(share, 0.95);
}

TEST(Geforce8800Gtx, HasSixteenBanksAndFiltersSixtyFourSamples) {
  const gpu::Description gpu = described("8800gtx");
  const double peak = measure_shared_bandwidth(gpu, gpu.units).per_second;
  EXPECT_WITHIN(peak, 691e9, 0.04);
  EXPECT_WITHIN(measure_shared_bandwidth(gpu, gpu.units, 16).per_second, 691e9 / 16, 0.01);
  EXPECT_EQ(measure_shared_bandwidth(gpu, gpu.units, 17).per_second, peak);
  EXPECT_WITHIN(measure_texture_rate(gpu).per_second / 576e6, 64, 0.05);
}

}  // namespace
}  // namespace warpglass::lab
