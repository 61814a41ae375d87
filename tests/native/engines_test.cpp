// The interpreter is the reference: compiled code must give its bits and its faults.

#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "native/background.h"
#include "native/code_store.h"
#include "native/native.h"
#include "ptx/inline_calls.h"
#include "support/files.h"
#include "tests/exec/harness.h"
#include "tests/native/random_program.h"

namespace warpglass::native::testing {
namespace {

using exec::Engine;
using exec::testing::KernelRun;
using exec::testing::tabulate;

class Engines : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!can_compile()) GTEST_SKIP() << "this processor has no AVX2";
    setenv("WARPGLASS_CACHE", cache_.c_str(), 1);
  }
  void TearDown() override {
    std::filesystem::remove_all(cache_);
    exec::limit_vector_path(exec::VectorPath::Avx512);
  }

  static void use(KernelRun& kernel, Engine engine) {
    kernel.engine = native::run_grid;
    kernel.controls.engine = engine;
  }

  const std::string cache_ = ::testing::TempDir() + "native-cache-" + std::to_string(getpid());
};

TEST_F(Engines, AgreeOnRandomPrograms) {
  const char* const wanted = std::getenv("WARPGLASS_RANDOM_PROGRAMS");
  const uint32_t count = wanted != nullptr ? std::stoul(wanted) : 60;
  constexpr auto kShapes = std::to_array<std::pair<uint32_t, uint32_t>>(
      {{64, 1}, {64, 4}, {64, 8}, {40, 1}, {72, 6}, {96, 2}});
  for (uint32_t seed = 0; seed < count; ++seed) {
    exec::limit_vector_path(seed % 5 == 0 ? exec::VectorPath::Avx2 : exec::VectorPath::Avx512);
    const RandomProgram program(seed);
    const auto [threads, height] = kShapes[seed % kShapes.size()];
    const auto words =
        tabulate(RandomProgram::kWords,
                 [random = std::make_shared<std::mt19937>(seed)](uint32_t) { return (*random)(); });
    KernelRun kernel(program.text(), RandomProgram::kFunctions);
    kernel.block_height = height;
    const auto expected = kernel.run(6, threads, words);
    use(kernel, Engine::Native);
    ASSERT_TRUE(kernel.run(6, threads, words) == expected) << "seed " << seed << "\n"
                                                           << program.text();
  }
}

TEST_F(Engines, AgreeOnAtomics) {
  constexpr auto kEdges =
      std::to_array<uint32_t>({0, 1, 5, 0x8000'0000, 0x8000'0003, 0x0080'0000, 0x7f80'0000,
                               0xff80'0000, 0x7ff0'0000, 0xfff0'0000, 0x7ff4'0001, 0x3f80'0000});
  const auto words = tabulate(4096, [&, random = std::make_shared<std::mt19937>(1)](uint32_t) {
    return kEdges[(*random)() % kEdges.size()];
  });
  for (const std::string form :
       {"add.f32", "add.f64", "min.s32", "max.u32", "min.u64", "max.s64", "and.b32", "or.b64",
        "xor.b32", "inc.u32", "dec.u32", "exch.b64", "cas.b32", "cas.b64"}) {
    // Each thread has four doublewords, and two threads share a target.
    KernelRun kernel(fmt::format(
        R"(.shared .b64 copy[256]; .reg .b{1} %a, %b, %c;
        mad.wide.u32 %rd1, %r0, 32, %data; and.b32 %r1, %r0, -2; mad.wide.u32 %rd2, %r1, 32, %data;
        mov.u32 %r2, copy; mad.lo.u32 %r2, %r1, 8, %r2;
        ld.global.b{1} %a, [%rd2]; st.shared.b{1} [%r2], %a;
        ld.global.b{1} %a, [%rd1+8]; ld.global.b{1} %b, [%rd1+16];
        atom.global.{0} %c, [%rd2], %a{2}; st.global.b{1} [%rd1+8], %c;
        atom.shared.{0} %c, [%r2], %a{2}; st.global.b{1} [%rd1+16], %c;
        ld.shared.b{1} %c, [%r2]; st.global.b{1} [%rd1+24], %c;)",
        form, form.substr(form.size() - 2), form.starts_with("cas") ? ", %b" : ""));
    const auto expected = kernel.run(1, 256, words);
    const Plan plan(*kernel.launch.kernel, {256});
    EXPECT_EQ(std::ranges::count(plan.steps, Method::Atomic, &Step::method), 2) << form;
    use(kernel, Engine::Native);
    // A site's first access is the interpreter's, but the later warps' are not.
    EXPECT_TRUE(kernel.run(1, 256, words) == expected) << form;
  }
}

TEST(Inlining, LeavesOnlyCallsThatNeedAStack) {
  const auto calls_left = [](const std::string& callee) {
    const KernelRun run(
        ".param .align 8 .b8 in[16]; .param .align 8 .b8 out[8];"
        "st.param.v2.b32 [in], {%r0, 1}; st.param.b64 [in+8], 2;"
        "call (out), " +
            callee + ", (in); ld.param.b32 %r1, [out]; st.global.u32 [%mine], %r1;",
        RandomProgram::kFunctions);
    const exec::Kernel& kernel = *run.launch.kernel;
    return std::ranges::count(
        ptx::inline_calls(kernel.program(), kernel.entry()).value_or(kernel.entry()).body,
        ptx::Opcode::Call, &ptx::Instruction::opcode);
  };
  EXPECT_EQ(calls_left("leaf"), 0);
  EXPECT_EQ(calls_left("outer"), 0);
  EXPECT_EQ(calls_left("with_stack"), 1);
}

TEST(Barriers, ThatReduceAreCompiled) {
  const KernelRun kernel("setp.lt.u32 %p1, %r0, 5; bar.red.popc.u32 %r1, 0, %p1;");
  EXPECT_TRUE(Plan(*kernel.launch.kernel, {64}).reduces_at_barriers);
}

TEST(Background, AnExitDoesNotWaitForALongJob) {
  const auto exit_during_job = [] {
    static std::atomic<bool> has_begun;
    alarm(60);
    run_in_background([] {
      without_delaying_exit([] {
        has_begun = true;
        has_begun.notify_all();
        pause();
      });
    });
    has_begun.wait(false);
    std::exit(7);
  };
  EXPECT_EXIT(exit_during_job(), ::testing::ExitedWithCode(7), "");
}

TEST(Rows, FollowAKernelsOwnSplitOfItsThreads) {
  for (const unsigned bits : {3, 4, 5}) {
    const KernelRun kernel(fmt::format(
        "shr.u32 %r1, %tid_x, {}; and.b32 %r2, %tid_x, {}; shl.b32 %r4, %r1, 6; or.b32 %r5, %r4, "
        "%r2;"
        "mad.wide.u32 %rd1, %r5, 4, %data; ld.global.u32 %r3, [%rd1]; st.global.u32 [%rd1], %r3;",
        bits, (1 << bits) - 1));
    EXPECT_EQ(Plan(*kernel.launch.kernel, {64}).rows.width, 1U << bits);
  }
}

TEST_F(Engines, RaiseTheSameFaults) {
  for (const char* body : {
           "st.global.u32 [%mine+4], 1;",
           "ld.global.u32 %r1, [%mine+-4];",
           "setp.eq.u32 %p1, %block, 2; @%p1 ld.global.u64 %rd1, [%mine];",
           "sub.u32 %r1, 190, %r0; mad.wide.u32 %rd1, %r1, 4, %data; st.global.u32 [%rd1], 1;",
           "mul.lo.u32 %r1, %r0, %r0; mad.wide.u32 %rd1, %r1, 4, %data; red.global.add.u32 [%rd1], "
           "1;",
           ".shared .u32 a[63]; mov.u32 %r1, a; mad.lo.u32 %r1, %tid_x, 4, %r1; st.shared.u32 "
           "[%r1], 1;",
           ".local .u32 a[4]; mov.u32 %r1, a; mad.lo.u32 %r1, %tid_x, 4, %r1; st.local.u32 [%r1], "
           "1;",
           "setp.eq.u32 %p1, %r0, 100; @%p1 trap;",
       }) {
    KernelRun kernel(body);
    const auto expected = kernel.fault(3, 64);
    ASSERT_TRUE(expected) << body;
    KernelRun again(body);
    use(again, Engine::Native);
    const auto fault = again.fault(3, 64);
    ASSERT_TRUE(fault) << body;
    EXPECT_EQ(fault->kind, expected->kind);
    const auto place = [](std::string_view message) {
      return message.substr(message.find("in kernel"));
    };
    EXPECT_EQ(place(fault->what()), place(expected->what()));
  }
}

TEST_F(Engines, ALockInsideAWarpStillEnds) {
  KernelRun kernel(R"(
    spin: atom.global.cas.b32 %r1, [%data], 0, 1; setp.ne.u32 %p1, %r1, 0; @%p1 bra spin;
    ld.volatile.global.u32 %r2, [%data+4]; add.u32 %r2, %r2, %tid_x; st.volatile.global.u32 [%data+4], %r2;
    atom.global.exch.b32 %r1, [%data], 0;)");
  use(kernel, Engine::Native);
  EXPECT_EQ(kernel.run(2, 64)[1], 64 * 63);
}

TEST_F(Engines, AnEndlessLoopCanBeStopped) {
  KernelRun kernel("again: bra again;");
  use(kernel, Engine::Native);
  const std::jthread stopper([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
    kernel.controls.stop = true;
  });
  EXPECT_EQ(kernel.fault(1, 32).value().kind, exec::FaultKind::Stopped);
}

TEST_F(Engines, ADamagedCacheEntryIsRebuilt) {
  KernelRun kernel("mul.lo.u32 %r1, %r0, 12345; st.global.u32 [%mine], %r1;");
  const std::string key = code_key(Plan(*kernel.launch.kernel, {32}));
  std::ofstream(cache_directory("native") + "/" + key) << std::string(4096, 'x');
  EXPECT_FALSE(is_cached(key));
  use(kernel, Engine::Native);
  EXPECT_EQ(kernel.run(2, 32), tabulate(64, [](uint32_t i) { return i * 12345; }));
  EXPECT_TRUE(is_cached(key));
}

}  // namespace
}  // namespace warpglass::native::testing
