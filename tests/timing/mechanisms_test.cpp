// Each mechanism has an effect, which goes when a description switches it off.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "tests/lab/machine.h"

namespace warpglass::timing {
namespace {

using enum lab::Arithmetic;
using lab::Path;

double rate(const std::string& gpu, const std::vector<std::string>& settings,
            lab::Arithmetic arithmetic, unsigned chains = 8) {
  return lab::measure_rate(described(gpu, settings), arithmetic, 1, chains).per_clock;
}

analysis::LaunchProfile run(const std::string& gpu, const std::vector<std::string>& settings,
                            const lab::Kernel& kernel) {
  return lab::Rig(described(gpu, settings), kMiB * 8).run(kernel);
}

/// Copies a word from `offset` bytes after each thread's own.
lab::Kernel copy(unsigned offset, unsigned blocks = 1, unsigned threads = 64) {
  return {fmt::format("mad.wide.u32 %rd1, %thread, 4, %data; ld.global.u32 %r1, [%rd1+{}];"
                      "st.global.u32 [%rd1+4194304], %r1;",
                      offset),
          blocks, threads};
}

TEST(Mechanism, OnlyAWavesOwnStoresJoin) {
  const auto sectors = [](const std::string& stores) {
    const lab::Kernel kernel{"mad.wide.u32 %rd1, %thread, 16, %data;" + stores, 8, 1024};
    return run("h100", {"l2.partitions=1", "l2.background_sectors=0"}, kernel)
        .counter("l2_sectors");
  };
  const double once = sectors("st.global.u32 [%rd1], 1;");
  const std::string again = "st.volatile.global.u32 [%rd1+4], 1;";
  EXPECT_LT(sectors("st.global.u32 [%rd1], 1;" + again), 1.8 * once);
  EXPECT_GT(sectors("st.global.u32 [%rd1], 1; bar.sync 0;" + again), 1.9 * once);
}

TEST(Mechanism, CodeBeyondWhatIsPreloadedComesFromDram) {
  const auto cycles = [](unsigned instructions) {
    const lab::Kernel kernel{"mov.b32 %f1, %lane;" +
                                 lab::repeat(instructions, "fma.rn.f32 %f1, %f1, %f1, %f1;") +
                                 "st.global.f32 [%data], %f1;",
                             1, 32};
    return run("h100", {}, kernel).counter("kernel_cycles");
  };
  // An H200's, from workloads/micro/long_code.cu.
  EXPECT_WITHIN(cycles(12288) - cycles(8192), 138'641 - 73'129, 0.15);
  EXPECT_LT(cycles(4000), 5 * 4000);
}

TEST(Mechanism, SlotsNeedIndependentWork) {
  EXPECT_LT(rate("hd6950", {}, Fp32Fma, 2), 33);
  EXPECT_GT(rate("hd6950", {"unit.slots=1", "unit.issue_interval=1", "unit.wave_issue_interval=1"},
                 Fp32Fma, 2),
            55);
}

TEST(Mechanism, WriteBanksForceMovesOnCarries) {
  // Of a unit's 64 slots an addition takes four, and the move a fifth.
  EXPECT_WITHIN(rate("hd6950", {}, Int64Add), 64 / 5.0, 0.05);
  EXPECT_WITHIN(rate("hd6950", {"unit.slot_banks=false"}, Int64Add), 64 / 4.0, 0.05);
}

TEST(Mechanism, AWaveCannotIssueBackToBack) {
  const lab::Kernel alone{lab::repeat(64, "st.shared.u32 [tile+$00], %lane;"), 1, 64, 0, kKiB * 8};
  EXPECT_WITHIN(run("hd6950", {}, alone).counter("kernel_cycles") /
                    run("hd6950", {"unit.wave_issue_interval=4"}, alone).counter("kernel_cycles"),
                2, 0.1);
}

TEST(Mechanism, ClausesCostASwitchEachWay) {
  EXPECT_GT(stalled(run("hd6950", {}, copy(0)), Stall::Clause), 0);
  EXPECT_EQ(stalled(run("hd6950", {"unit.clause_switch=0"}, copy(0)), Stall::Clause), 0);
  EXPECT_NEAR(lab::measure_latency(described("hd6950"), Path::Vector) -
                  lab::measure_latency(described("hd6950", {"unit.clause_switch=0"}), Path::Vector),
              80, 4);
}

TEST(Mechanism, Fp64FusesOnlyWhereTheCompilerDoes) {
  EXPECT_WITHIN(rate("hd6950", {}, Fp64MultiplyThenAdd), 8, 0.05);
  EXPECT_WITHIN(rate("hd6950", {"compiler.fuses_fp64=true"}, Fp64MultiplyThenAdd), 16, 0.05);
}

TEST(Mechanism, SixteenBitsAreMaskedOrPacked) {
  EXPECT_WITHIN(
      rate("hd6950", {"compiler.masks_int16=false"}, Int16Add) / rate("hd6950", {}, Int16Add), 2,
      0.1);
  EXPECT_WITHIN(
      rate("rx6900xt", {}, Int16Add) / rate("rx6900xt", {"compiler.packed_int16=false"}, Int16Add),
      2, 0.1);
}

TEST(Mechanism, APooledPipeServesHalfAUnitInFull) {
  EXPECT_WITHIN(rate("rx6900xt", {"mode=cu"}, ReciprocalRoot), 32, 0.03);
  EXPECT_WITHIN(rate("rx6900xt", {"mode=cu", "pipe.special.pooled=false"}, ReciprocalRoot), 16,
                0.03);
}

TEST(Mechanism, DualIssueDoublesIndependentFp32) {
  EXPECT_WITHIN(rate("rx7900xtx", {}, Fp32Fma), 256, 0.06);
  EXPECT_WITHIN(rate("rx7900xtx", {"unit.slots=1"}, Fp32Fma), 128, 0.06);
}

TEST(Mechanism, UniformLoadsTakeTheScalarPath) {
  const gpu::Description without = described("rx6900xt", {"compiler.scalar_loads=false"});
  const double vector = lab::measure_latency(without, Path::Vector);
  EXPECT_LT(lab::measure_latency(described("rx6900xt"), Path::Scalar), 0.7 * vector);
  EXPECT_WITHIN(lab::measure_latency(without, Path::Scalar), vector, 0.02);
}

TEST(Mechanism, EachLevelOfCacheHasItsPlateau) {
  const auto latency = [](const std::vector<std::string>& settings, Bytes footprint) {
    return lab::measure_latency(described("rx6900xt", settings), Path::Vector, footprint);
  };
  const double l2 = latency({}, kMiB);
  EXPECT_LT(latency({}, kKiB * 64), 0.6 * l2);
  EXPECT_WITHIN(latency({"cluster_cache.size=0"}, kKiB * 64), l2, 0.02);
  EXPECT_GT(latency({"l2.size=256KiB", "l3.size=0"}, kMiB), 1.7 * l2);
  EXPECT_LT(latency({"l3.size=0"}, lab::kUncached), latency({}, lab::kUncached));
}

TEST(Mechanism, StrictCoalescingPunishesAMisalignedRun) {
  const auto waste = [](const std::vector<std::string>& settings) {
    return run("8800gtx", settings, copy(4)).counter("dram_read_bytes") /
           run("8800gtx", settings, copy(0)).counter("dram_read_bytes");
  };
  EXPECT_EQ(waste({}), 8);
  EXPECT_LE(waste({"path.strict_coalescing=false"}), 1.25);
}

TEST(Mechanism, WithoutADataCacheEveryLoadReachesDram) {
  const gpu::Description cached = described("8800gtx", {"path.caches_loads=true"});
  EXPECT_GT(lab::measure_latency(described("8800gtx"), Path::Vector), 400);
  EXPECT_LT(lab::measure_latency(cached, Path::Vector), 150);
}

TEST(Mechanism, AReadOnlyL2SendsWritesOn) {
  EXPECT_EQ(run("hd6950", {}, copy(0)).counter("dram_write_bytes"), 256);
  EXPECT_EQ(run("hd6950", {"l2.write_back=true"}, copy(0)).counter("dram_write_bytes"), 0);
}

TEST(Mechanism, GatherSendSavesTheMovesOfAPayload) {
  const auto instructions = [](const std::vector<std::string>& settings) {
    return run("xe3", settings, copy(0, 1, 16)).counter("sass_warp_instructions");
  };
  EXPECT_EQ(instructions({"compiler.message_payloads=true"}) - instructions({}), 1);
}

TEST(Mechanism, OneDataPortServesLocalAndGlobalMemory) {
  const std::string round =
      lab::repeat(8, "ld.volatile.shared.u32 %r1$, [tile]; ld.volatile.global.u32 %r2$, [%rd1];");
  const lab::Kernel both{"mad.wide.u32 %rd1, %lane, 4, %data;" + lab::loop(32, round), 1, 256, 0,
                         kKiB};
  const std::string roomy = "path.requests_in_flight=1024";
  EXPECT_WITHIN(
      run("hd530", {roomy}, both).counter("kernel_cycles") /
          run("hd530", {roomy, "shared.uses_l1_path=false"}, both).counter("kernel_cycles"),
      2, 0.2);
}

TEST(Mechanism, ThePowerLimitLowersTheClockUnlessItIsHeld) {
  const auto clock = [](const std::vector<std::string>& settings) {
    return lab::measure_rate(described("rx7900xtx", settings), Fp32Fma, 48).profile.clock.count();
  };
  EXPECT_LT(clock({}), 2600);
  EXPECT_EQ(clock({"power.limit_watts=0"}), 3000);
  EXPECT_EQ(clock({"clock.mhz=3000"}), 3000);
}

TEST(Mechanism, ThreeFreshOperandsOutrunTheRegisterFile) {
  std::string round;
  for (unsigned i = 0; i < 96; ++i) {
    round +=
        fmt::format("fma.rn.f32 %f{0}, %f{1}, %f{2}, %f{0};", i % 12, (i + 3) % 12, (i + 7) % 12);
  }
  const lab::Kernel kernel{
      lab::repeat(12, "mov.b32 %f$, %lane;") + lab::loop(64, round) + "st.global.f32 [%data], %f0;",
      1, 512};
  // An H100 takes 1.47 cycles an instruction over this (workloads/micro/issue.cu).
  EXPECT_WITHIN(run("h100", {}, kernel).counter("kernel_cycles") /
                    run("h100", {"unit.register_reads=0"}, kernel).counter("kernel_cycles"),
                1.47, 0.12);
}

TEST(Mechanism, TheFarPartitionAddsToAMiss) {
  const auto latency = [](const std::vector<std::string>& settings) {
    return lab::measure_latency(described("h100", settings), Path::Vector, lab::kUncached);
  };
  EXPECT_NEAR(latency({}) - latency({"l2.partitions=1"}), 100, 15);
}

TEST(Mechanism, TooFewRegistersSpill) {
  const auto profile = [](unsigned registers) {
    const std::string body = "mad.wide.u32 %rd1, %thread, 4, %data;" +
                             lab::repeat(80, "ld.volatile.global.u32 %r$, [%rd1];") +
                             lab::repeat(80, "st.volatile.global.u32 [%rd1], %r$;");
    return run("h100", {fmt::format("limits.registers_per_thread={}", registers)}, {body, 1, 256});
  };
  const analysis::LaunchProfile roomy = profile(255);
  const analysis::LaunchProfile cramped = profile(32);
  EXPECT_EQ(roomy.counter("local_store_sectors"), 0);
  // Some 50 of the 80 values go out and come back, 32 sectors of each.
  EXPECT_WITHIN(cramped.counter("local_store_sectors"), 52 * 32, 0.1);
  EXPECT_EQ(cramped.counter("local_load_sectors"), cramped.counter("local_store_sectors"));
  EXPECT_GT(cramped.cycles, roomy.cycles);
}

TEST(Mechanism, PagesBeyondTheTlbsReachAddToALoad) {
  const auto latency = [](const std::string& entries) {
    const gpu::Description gpu = described("h100", {"tlb.page=4KiB", "tlb.entries=" + entries});
    return lab::measure_latency(gpu, Path::Vector, kMiB);
  };
  const double free = latency("0");
  EXPECT_NEAR(latency("16") - free, 15, 3);
  EXPECT_NEAR(latency("512"), free, 1);
}

TEST(Mechanism, ALoopThatOutgrowsTheInstructionCacheWaitsForCode) {
  const std::string round =
      lab::repeat(100, lab::repeat(8, "fma.rn.f32 %f$, %f$, %f9, %f9;") + "bar.sync 0;");
  const lab::Kernel kernel{lab::loop(16, round) +
                           lab::repeat(8, "st.global.f32 [%data+$00], %f$;")};
  const auto waiting = [&](const std::string& size) {
    const std::vector<std::string> settings = {"instruction_cache.size=" + size,
                                               "launch.fetch_interval=8"};
    return stalled(run("h100", settings, kernel), Stall::Fetch);
  };
  EXPECT_GT(waiting("256"), 4 * waiting("0"));
}

TEST(Mechanism, AMissingPipeIsTimedOnAnotherAndNoted) {
  const lab::Rate emulated = lab::measure_rate(described("a770"), Fp64Fma);
  ASSERT_EQ(emulated.profile.notes.size(), 1U);
  EXPECT_NE(emulated.profile.notes[0].find("no fp64 pipe"), std::string::npos);
  EXPECT_TRUE(lab::measure_rate(described("b580"), Fp64Fma).profile.notes.empty());
}

TEST(Mechanism, PoliciesAreChosenByName) {
  // A loop over a little more than a cache holds always misses under LRU, but not by chance.
  const auto latency = [](const std::string& policy) {
    return lab::measure_latency(described("h100", {"l1.replacement=" + policy}), Path::Vector,
                                kKiB * 300);
  };
  EXPECT_LT(latency("random"), 0.8 * latency("lru"));
  const auto cycles = [](const std::string& policy) {
    return lab::measure_rate(described("h100", {"unit.scheduler_policy=" + policy}), Fp32Fma, 1, 1)
        .profile.cycles;
  };
  EXPECT_NE(cycles("round-robin"), cycles("greedy-oldest"));
  EXPECT_ANY_THROW(cycles("fairest"));
}

}  // namespace
}  // namespace warpglass::timing
