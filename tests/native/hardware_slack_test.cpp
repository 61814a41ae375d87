// What a GPU lets pass: small overruns, and stores to shared memory that race with earlier loads.
// tests/e2e/test_overruns.py holds the limits to an H100's; this holds both engines to them.

#include <gmock/gmock.h>

#include <filesystem>

#include "native/code_store.h"
#include "native/native.h"
#include "tests/exec/harness.h"

namespace warpglass::native::testing {
namespace {

using exec::Engine;
using exec::testing::KernelRun;
using exec::testing::tabulate;
using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class EachEngine : public ::testing::TestWithParam<Engine> {
 protected:
  void SetUp() override {
    if (GetParam() == Engine::Native && !can_compile())
      GTEST_SKIP() << "this processor has no AVX2";
    setenv("WARPGLASS_CACHE", cache_.c_str(), 1);
  }
  void TearDown() override { std::filesystem::remove_all(cache_); }

  KernelRun& kernel(const std::string& body, const std::string& declarations = "") {
    warnings.clear();
    KernelRun& run = kernel_.emplace(body, declarations);
    run.engine = native::run_grid;
    run.controls.engine = GetParam();
    run.controls.strict = false;
    run.controls.warn = [this](std::string_view text) { warnings.emplace_back(text); };
    return run;
  }

  std::vector<std::string> warnings;

 private:
  const std::string cache_ = ::testing::TempDir() + "slack-cache-" + std::to_string(getpid());
  std::optional<KernelRun> kernel_;
};

INSTANTIATE_TEST_SUITE_P(Slack, EachEngine, ::testing::Values(Engine::Interpreter, Engine::Native));

TEST_P(EachEngine, AnOverrunWarnsOnceAndKeepsWhatItStored) {
  for (const char* body : {
           "st.global.u32 [%mine+4], %r0; ld.global.u32 %r1, [%mine+4];",
           "st.global.u32 [%mine+9000], %r0; ld.global.u32 %r1, [%mine+9000];",
           "red.global.add.u32 [%mine+9000], %r0; atom.global.or.b32 %r1, [%mine+9000], 0;",
           "mad.wide.u32 %rd1, %r0, 16, %data; st.global.v4.u32 [%rd1+4096], {0, 0, %r0, 0};"
           "ld.global.v2.u32 {%r1, %r2}, [%rd1+4104];",
           ".shared .u32 a[1]; st.shared.u32 [a+120], %r0; ld.shared.u32 %r1, [a+120];",
           ".shared .u32 a[1]; st.shared.u32 [a+-8], %r0; ld.shared.u32 %r1, [a+-8];",
           ".shared .u32 a[1]; st.global.u32 [%mine+9000], %r0; cp.async.ca.shared.global [a+8], "
           "[%mine+9000], 4; cp.async.wait_all; ld.shared.u32 %r1, [a+8];",
           ".local .u32 a[4]; st.local.u32 [a+400], %r0; ld.local.u32 %r1, [a+400];",
           ".local .u32 a[4]; cvta.local.u64 %rd1, a; st.u32 [%rd1+-4], %r0; ld.u32 %r1, "
           "[%rd1+-4];",
       }) {
    const std::string text = std::string(body) + "\nst.global.u32 [%mine], %r1;";
    EXPECT_EQ(kernel(text).run(5, 1), tabulate(5, [](uint32_t i) { return i; })) << body;
    EXPECT_THAT(warnings, ElementsAre(AllOf(HasSubstr("out-of-bounds"), HasSubstr("PTX line"))))
        << body;
    KernelRun& strict = kernel(text);
    strict.controls.strict = true;
    EXPECT_TRUE(strict.fault(5, 1)) << body;
  }
}

TEST_P(EachEngine, AnOverrunHarmsNoOtherAllocation) {
  KernelRun& run = kernel(R"(
    mov.u64 %rd1, first; mad.wide.u32 %rd1, %r0, 4, %rd1; st.global.u32 [%rd1], -1;
    ld.global.u32 %r1, [second]; st.global.u32 [%mine], %r1;)",
                          ".global .u32 first[4]; .global .u32 second = 7;");
  EXPECT_THAT(run.run(256, 1024), Each(7));
}

TEST_P(EachEngine, AnyLoadOfAConstantPasses) {
  KernelRun& run = kernel(R"(ld.const.u32 %r1, [table+50000000]; ld.param.u32 %r2, [buffer+64];
                             add.u32 %r1, %r1, %r2; st.global.u32 [%mine], %r1;)",
                          ".const .u32 table[2] = {1, 2};");
  EXPECT_THAT(run.run(2, 32, std::vector<uint32_t>(64, 9)), Each(0));
  EXPECT_EQ(warnings.size(), 1);
}

TEST_P(EachEngine, WhatAGpuNoticesIsStillAFault) {
  for (const char* body :
       {"ld.global.u32 %r1, [%data+-4];", "st.global.u32 [%data+100000000], 1;", "ld.u32 %r1, [0];",
        "ld.global.u32 %r1, [%data+130];", ".shared .u32 a[1]; ld.shared.u32 %r1, [a+128];",
        ".shared .u32 a[1]; ld.shared.u32 %r1, [a+-1028];",
        ".local .u32 a[4]; st.local.u32 [a+2000], 1;"}) {
    EXPECT_TRUE(kernel(body).fault(1, 32)) << body;
    EXPECT_THAT(warnings, IsEmpty()) << body;
  }
}

TEST_P(EachEngine, AnAtomicOnTheLastBytesMayUseTheirWord) {
  for (const std::string space : {"global", "shared"}) {
    KernelRun& run = kernel(fmt::format(R"(
      ld.relaxed.gpu.{0}.b32 %r1, [cells+4]; atom.{0}.cas.b32 %r1, [cells+4], %r1, 0x0500;
      ld.{0}.u8 %r1, [cells+5]; st.global.u32 [%mine], %r1;)",
                                        space),
                            fmt::format(".{} .align 4 .b8 cells[6];", space));
    run.controls.strict = true;
    EXPECT_THAT(run.run(1, 1), Each(5)) << space;
  }
}

/// %r1 is the address of the thread's word of a tile, and %r2 that of a thread in another warp.
constexpr const char* kTile = R"(
  .shared .u32 tile[128]; mov.u32 %r9, tile; mad.lo.u32 %r1, %tid_x, 4, %r9;
  sub.u32 %r2, 127, %tid_x; mad.lo.u32 %r2, %r2, 4, %r9; st.shared.u32 [%r1], %tid_x; bar.sync 0;)";

TEST_P(EachEngine, WarpsCatchUpBeforeSharedMemoryIsOverwritten) {
  for (const char* body : {
           "ld.shared.u32 %r3, [%r2]; st.shared.u32 [%r1], 0;",
           "ld.shared.u32 %r3, [%r2]; atom.shared.exch.b32 %r4, [%r1], 0;",
           "ld.shared.u32 %r3, [%r2]; cp.async.ca.shared.global [%r1], [%mine], 4;",
           "cvt.u64.u32 %rd1, %r1; cvta.shared.u64 %rd1, %rd1; ld.shared.u32 %r3, [%r2]; st.u32 "
           "[%rd1], 0;",
           // Some lanes wait elsewhere meanwhile, with values of their own.
           "and.b32 %r4, %tid_x, 1; setp.eq.u32 %p1, %r4, 0; sub.u32 %r3, 127, %tid_x; @%p1 bra "
           "even;"
           "ld.shared.u32 %r3, [%r2]; st.shared.u32 [%r1+-4], 0; even:",
           // One warp has a catch-up more than the others.
           "setp.lt.u32 %p1, %tid_x, 96; @%p1 bra all; ld.shared.u32 %r4, [%r1]; st.shared.u32 "
           "[%r1], %r4;"
           "all: ld.shared.u32 %r3, [%r2]; st.shared.u32 [%r1], 0;",
           // The store is that of the loop's next round.
           "mov.u32 %r4, 3; again: add.u32 %r5, %tid_x, %r4; st.shared.u32 [%r1], %r5; bar.sync 0;"
           "ld.shared.u32 %r6, [%r2]; sub.u32 %r6, %r6, %r4; setp.eq.u32 %p2, %r4, 2;"
           "@%p2 mov.u32 %r3, %r6; sub.u32 %r4, %r4, 1; setp.ne.u32 %p1, %r4, 0; @%p1 bra again;",
           // Native code hands the block over while warps have given way.
           "ld.shared.u32 %r3, [%r2]; st.shared.u32 [%r1], 0; bar.sync 1;",
       }) {
    EXPECT_EQ(kernel(std::string(kTile) + body + "st.global.u32 [%mine], %r3;").run(3, 128),
              tabulate(3 * 128, [](uint32_t i) { return 127 - i % 128; }))
        << body;
  }
}

TEST_P(EachEngine, AWarpMayWaitForOneThatHasGivenWay) {
  KernelRun& run = kernel(std::string(kTile) + R"(
    ld.shared.u32 %r3, [%r2]; setp.ge.u32 %p1, %tid_x, 32; @%p1 bra wait;
    st.shared.u32 [tile], 5;
    wait: ld.volatile.shared.u32 %r3, [tile]; setp.ne.u32 %p1, %r3, 5; @%p1 bra wait;
    st.global.u32 [%mine], %r3;)");
  EXPECT_THAT(run.run(2, 128), Each(5));
}

TEST_P(EachEngine, HalvesAreWidenedForArithmeticOnFloats) {
  // 0x3c01 is 1 + 2^-10 as a half, and its square needs the digits of a float. 0x40a0 is 5 as bf16.
  const std::vector<std::pair<std::string, float>> sums = {
      {"add.f32.f16 %f1, %h1, %f2;", 1 + 0x1p-10F + 3},
      {"fma.rn.f32.f16 %f1, %h1, %h1, %f2;", 4 + 0x1p-9F + 0x1p-20F},
      {"sub.rn.f32.bf16 %f1, %h2, %f2;", 2},
      {"sub.sat.f32.bf16 %f1, %h2, %f2;", 1},
      {"add.rp.f32.bf16 %f1, %h2, 0f00000001;", std::nextafter(5.0F, 6.0F)},
      {"mul.f32 %f2, %f2, %f2; add.f32.bf16 %f1, %h2, %f2;", 14}};
  for (const auto& [body, sum] : sums) {
    KernelRun& run = kernel("mov.b16 %h1, 0x3c01; mov.b16 %h2, 0x40a0; mov.f32 %f2, 0f40400000;" +
                            body + "st.global.f32 [%mine], %f1;");
    EXPECT_THAT(run.run(1, 32), Each(std::bit_cast<uint32_t>(sum))) << body;
  }
}

}  // namespace
}  // namespace warpglass::native::testing
