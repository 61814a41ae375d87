// Divergence, reconvergence, barriers, calls and forward progress.

#include <gmock/gmock.h>

#include "tests/exec/harness.h"

namespace warpglass::exec::testing {
namespace {

using ::testing::Each;
using ::testing::HasSubstr;

TEST(Flow, LanesReconvergeAfterALoopThatTheyLeaveAtDifferentTimes) {
  KernelRun kernel(R"(
    mov.u32 %r1, 0;
    again: add.u32 %r1, %r1, 1; setp.le.u32 %p1, %r1, %tid_x; @%p1 bra again;
    activemask.b32 %r2; st.global.u32 [%mine], %r2;)");
  EXPECT_THAT(kernel.run(1, 32), Each(0xffffffff));
}

TEST(Flow, ALockIsHandedAroundAWarp) {
  KernelRun kernel(R"(
    spin: atom.global.cas.b32 %r1, [%data], 0, 1; setp.ne.u32 %p1, %r1, 0; @%p1 bra spin;
    ld.volatile.global.u32 %r2, [%data+4]; add.u32 %r2, %r2, 1; st.volatile.global.u32 [%data+4], %r2;
    membar.gl; atom.global.exch.b32 %r1, [%data], 0;)");
  kernel.controls.threads = 2;
  EXPECT_EQ(kernel.run(4, 96)[1], 4 * 96);
}

TEST(Flow, ABlockMayWaitForALaterOne) {
  KernelRun kernel(R"(
    red.global.add.u32 [%data], 1;
    wait: ld.acquire.gpu.global.u32 %r1, [%data]; setp.lt.u32 %p1, %r1, 40; @%p1 bra wait;)");
  EXPECT_EQ(kernel.run(40, 1)[0], 40);
}

TEST(Flow, LanesMeetAtDifferentShuffles) {
  KernelRun kernel(R"(
    and.b32 %r1, %tid_x, 1; setp.eq.u32 %p1, %r1, 0; @%p1 bra even;
    add.u32 %r2, %tid_x, 100; shfl.sync.bfly.b32 %r3, %r2, 1, 31, -1; st.global.u32 [%mine], %r3; ret;
    even: add.u32 %r4, %tid_x, 200; shfl.sync.bfly.b32 %r5, %r4, 1, 31, -1; st.global.u32 [%mine], %r5;)");
  EXPECT_EQ(kernel.run(1, 32),
            tabulate(32, [](uint32_t i) { return (i ^ 1) + (i % 2 ? 200 : 100); }));
}

TEST(Flow, EachTileOfAWarpVotesApart) {
  KernelRun kernel(R"(
    and.b32 %r1, %tid_x, 24; shl.b32 %r2, 255, %r1; setp.lt.u32 %p1, %tid_x, 12;
    vote.sync.ballot.b32 %r3, %p1, %r2; st.global.u32 [%mine], %r3;)");
  EXPECT_EQ(kernel.run(1, 32), tabulate(32, [](uint32_t i) {
              return i < 8 ? 0xff : i < 16 ? 0xf00 : 0;
            }));
}

TEST(Flow, ABarrierDoesNotWaitForThreadsThatHaveExited) {
  KernelRun kernel(R"(
    setp.ge.u32 %p1, %tid_x, 70; @%p1 exit;
    setp.lt.u32 %p2, %tid_x, 50; bar.red.popc.u32 %r1, 0, %p2; st.global.u32 [%mine], %r1;)");
  EXPECT_EQ(kernel.run(1, 128), tabulate(128, [](uint32_t i) { return i < 70 ? 50 : 0; }));
}

TEST(Flow, ANamedBarrierHandsDataFromProducerToConsumer) {
  KernelRun kernel(R"(
    .shared .u32 box;
    setp.lt.u32 %p1, %tid_x, 32; @%p1 bra consume;
    st.shared.u32 [box], 7; bar.arrive 3, 64; ret;
    consume: bar.sync 3, 64; ld.shared.u32 %r1, [box]; st.global.u32 [%mine], %r1;)");
  EXPECT_EQ(kernel.run(1, 64), tabulate(64, [](uint32_t i) { return i < 32 ? 7 : 0; }));
}

TEST(Flow, AnMbarrierCompletesWhenItsBytesHaveArrived) {
  KernelRun kernel(R"(
    .shared .align 8 .b64 gate; .shared .align 16 .b8 tile[256];
    setp.eq.u32 %p1, %tid_x, 63;
    @%p1 mbarrier.init.shared.b64 [gate], 1;
    bar.sync 0;
    @%p1 mbarrier.arrive.expect_tx.shared.b64 _, [gate], 256;
    @%p1 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [%data], 256, [gate];
    wait: mbarrier.try_wait.parity.shared.b64 %p2, [gate], 0; @!%p2 bra wait;
    mov.u32 %r1, tile; mad.lo.s32 %r1, %tid_x, -4, %r1; ld.shared.u32 %r2, [%r1+252];
    st.global.u32 [%mine], %r2;)");
  EXPECT_EQ(kernel.run(1, 64, tabulate(64, [](uint32_t i) { return i; })),
            tabulate(64, [](uint32_t i) { return 63 - i; }));
}

TEST(Flow, BarriersThatCannotCompleteAreADeadlock) {
  KernelRun kernel("shr.u32 %r1, %tid_x, 5; bar.sync %r1, 64;");
  const auto fault = kernel.fault(1, 64);
  ASSERT_TRUE(fault);
  EXPECT_EQ(fault->kind, FaultKind::Deadlock);
  EXPECT_THAT(fault->what(), HasSubstr("barrier 1 has 1 of 2 warps"));
}

constexpr const char* kTriangle = R"(
  .func (.param .b32 sum) triangle(.param .b32 n) {
    .reg .b32 %a, %b; .reg .pred %done;
    ld.param.b32 %a, [n]; setp.eq.u32 %done, %a, 0; @%done bra out;
    { .param .b32 less; .param .b32 rest;
      sub.u32 %b, %a, 1; st.param.b32 [less], %b; call (rest), triangle, (less); ld.param.b32 %b, [rest]; }
    add.u32 %a, %a, %b;
    out: st.param.b32 [sum], %a; ret;
  })";

TEST(Flow, LanesRecurseToDifferentDepthsThroughAPointer) {
  KernelRun kernel(R"(
    .param .b32 in; .param .b32 out;
    shape: .callprototype (.param .b32 _) _ (.param .b32 _);
    mov.u64 %rd1, triangle; st.param.b32 [in], %tid_x; call (out), %rd1, (in), shape;
    ld.param.b32 %r1, [out]; st.global.u32 [%mine], %r1;)",
                   kTriangle);
  EXPECT_EQ(kernel.run(1, 50), tabulate(50, [](uint32_t i) { return i * (i + 1) / 2; }));
}

TEST(Flow, EndlessRecursionOverflowsTheStack) {
  KernelRun kernel(
      ".param .b32 in; .param .b32 out; st.param.b32 [in], -1; call (out), triangle, (in);",
      kTriangle);
  EXPECT_EQ(kernel.fault(1, 1).value().kind, FaultKind::StackOverflow);
}

TEST(Flow, TheInstructionLimitStopsAnEndlessLoop) {
  KernelRun kernel("again: bra again;");
  kernel.controls.instructions_left = 1000;
  EXPECT_EQ(kernel.fault(2, 64).value().kind, FaultKind::InstructionLimit);
}

TEST(Flow, AnUnsupportedInstructionIsRefusedByName) {
  KernelRun kernel("tcgen05.wait::ld.sync.aligned;");
  EXPECT_THAT([&] { kernel.run(1, 1); }, ::testing::ThrowsMessage<Unsupported>(HasSubstr(
                                             "'tcgen05.wait::ld.sync.aligned' (PTX line")));
}

}  // namespace
}  // namespace warpglass::exec::testing
