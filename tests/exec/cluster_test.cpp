// What the conformance suite cannot record on a GPU: waiting, deadlocks, and what observers are
// told.

#include <gmock/gmock.h>

#include "exec/block.h"
#include "tests/exec/harness.h"

namespace warpglass::exec::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr const char* kSync = "barrier.cluster.arrive; barrier.cluster.wait;";

TEST(Cluster, BlocksCountAlongXWithinAndAmongClusters) {
  const Launch launch{.grid = {4, 4, 2}, .cluster = {2, 2, 1}};
  EXPECT_THAT(tabulate(8, [&](uint32_t i) { return launch.block_at(i / 4 + 5, i % 4); }),
              ElementsAre(18, 19, 22, 23, 24, 25, 28, 29));
}

TEST(Cluster, AValueGoesRoundTheBlocksOnAnyNumberOfThreads) {
  KernelRun kernel(std::string(R"(
    .shared .b32 cell;
    mov.u32 %r1, %cluster_ctarank; add.u32 %r1, %r1, 1; rem.u32 %r1, %r1, 4;
    mapa.shared::cluster.u32 %r2, cell, %r1; mov.u32 %r3, %block; mov.u32 %r4, 0;
    again: st.shared::cluster.b32 [%r2], %r3;)") +
                   kSync + "ld.shared.b32 %r3, [cell];" + kSync + R"(
    add.u32 %r4, %r4, 1; setp.lt.u32 %p1, %r4, 5; @%p1 bra again;
    st.global.u32 [%mine], %r3;)");
  kernel.launch.cluster = {4};
  for (const unsigned threads : {1U, 3U}) {
    kernel.controls.threads = threads;
    EXPECT_EQ(kernel.run(24, 64),
              tabulate(24UL * 64, [](uint32_t i) { return i / 256 * 4 + (i / 64 + 3) % 4; }));
  }
}

TEST(Cluster, ABlockThatWaitsElsewhereIsADeadlock) {
  KernelRun kernel(std::string(R"(
    setp.eq.u32 %p1, %block, 1; setp.lt.and.u32 %p1, %tid_x, 32, %p1; @%p1 bar.sync 0;)") +
                   kSync);
  kernel.launch.cluster = {2};
  const Fault fault = kernel.fault(2, 64).value();
  EXPECT_EQ(fault.kind, FaultKind::Deadlock);
  EXPECT_THAT(fault.what(), HasSubstr("waits for its cluster"));
}

class Diary : public Observer {
 public:
  explicit Diary(std::vector<std::string>& lines) : lines_(lines) {}

  LaneMask on_access(Warp& warp, const Op& /*op*/, const Access& access) override {
    if (access.owner != nullptr) {
      note(warp.block(),
           fmt::format("reaches {:#x} of {}{}", access.addresses[0], access.owner->rank(),
                       access.owner->finished() ? ", gone" : ""));
    }
    return access.lanes;
  }
  void on_mbarrier(Warp& warp, const Op& /*op*/, const MbarrierEvent& event) override {
    if (event.is_phase_over)
      note(warp.block(), fmt::format("ends a phase of {}", event.owner.rank()));
  }
  void on_cluster_arrival(Warp& warp, const Op& /*op*/) override { note(warp.block(), "arrives"); }
  void on_cluster_phase_end(Block& block) override { note(block, "is released"); }
  void on_cluster_wait_passed(Warp& warp, const Op& /*op*/) override {
    note(warp.block(), "passes");
  }

 private:
  void note(const Block& block, const std::string& what) {
    lines_.push_back(fmt::format("{} {}", block.rank(), what));
  }

  std::vector<std::string>& lines_;
};

TEST(Cluster, ObserversSeeTheBarrierAndABlockThatHasExited) {
  KernelRun kernel(std::string(".shared .b64 signal; mbarrier.init.shared.b64 [signal], 1;") +
                   kSync +
                   R"(setp.eq.u32 %p1, %block, 1; @%p1 ret;
    again: nanosleep.u32 1; add.u32 %r2, %r2, 1; setp.lt.u32 %p1, %r2, 3; @%p1 bra again;
    mapa.shared::cluster.u32 %r1, signal, 1; mbarrier.arrive.shared::cluster.b64 _, [%r1];)");
  std::vector<std::string> lines;
  kernel.launch.cluster = {2};
  kernel.options.make_observer = [&] { return std::make_unique<Diary>(lines); };
  kernel.run(2, 1);
  EXPECT_THAT(lines,
              ElementsAre("0 arrives", "1 arrives", "0 is released", "1 is released", "1 passes",
                          "0 passes", "0 reaches 0x400 of 1, gone", "0 ends a phase of 1"));
}

// B is all ones, until the first warp has seen the product end.
TEST(Warpgroup, NoWarpSeesAProductEndBeforeAllHaveIssuedIt) {
  KernelRun kernel(R"(
    .shared .align 128 .b32 tile[64];
    mov.u32 %r1, tile; rem.u32 %r2, %tid_x, 32; mad.lo.u32 %r2, %r2, 8, %r1;
    mov.b32 %r3, 0x01010101; st.shared.v2.b32 [%r2], {%r3, %r3}; bar.sync 0;
    shr.u32 %r1, %r1, 4; mov.b64 %rd1, {%r1, 0}; or.b64 %rd1, %rd1, 0x80000; setp.ne.u32 %p1, 0, 0;
    wgmma.mma_async.sync.aligned.m64n8k32.s32.s8.s8 {%r4, %r5, %r6, %r7}, {%r3, %r3, %r3, %r3}, %rd1, %p1;
    wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;
    st.shared.v2.b32 [%r2], {0, 0}; st.global.u32 [%mine], %r4;)");
  EXPECT_EQ(kernel.run(1, 128), std::vector<uint32_t>(128, 32));
  EXPECT_THAT(kernel.fault(1, 96).value().what(), HasSubstr("128 threads"));
}

}  // namespace
}  // namespace warpglass::exec::testing
