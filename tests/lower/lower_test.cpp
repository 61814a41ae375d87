// Lowering against what ptxas 13.0 emits for sm_90.

#include "lower/lower.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "exec/loaded_module.h"
#include "gpu/recipes.h"
#include "machine/print.h"
#include "ptx/parse.h"
#include "tests/lab/machine.h"

namespace warpglass::lower {
namespace {

using machine::Action;
using machine::Program;

Program lowered(const std::string& body, const std::string& gpu = "h100") {
  exec::Memory memory(kMiB);
  const exec::LoadedModule module(ptx::parse(lab::Rig::text_of({body})), memory);
  return lower(*module.find_kernel("experiment"), described(gpu), 32);
}

/// The memory accesses of a schedule in order, as L for a load and S for a store.
std::string accesses(const Program& program, machine::Schedule schedule) {
  std::string order;
  for (uint32_t index = schedule.begin; index < schedule.end; ++index) {
    const Action action = program.operations[index].action;
    if (action == Action::Load || action == Action::Store)
      order += action == Action::Load ? 'L' : 'S';
  }
  return order;
}

std::string accesses(const std::string& body) {
  const Program program = lowered(body);
  return accesses(program, {0, static_cast<uint32_t>(program.operations.size())});
}

/// The instructions that `middle` adds between the loads of %r1 and %r2 and the store of %r3.
size_t cost_of(const std::string& middle) {
  const auto with = [](const std::string& text) {
    return lowered(
               "mad.wide.u32 %rd1, %lane, 8, %data; ld.volatile.global.v2.u32 {%r1, %r2}, [%rd1];" +
               text + "st.global.u32 [%rd1], %r3;")
        .operations.size();
  };
  return with(middle) - with("mov.b32 %r3, %r1;");
}

TEST(Lower, FoldsWhatOneInstructionCanDo) {
  EXPECT_EQ(cost_of("shl.b32 %r4, %r1, 2; add.s32 %r3, %r4, %r2;"), 1U);
  EXPECT_EQ(cost_of("add.s32 %r4, %r1, %r2; add.s32 %r3, %r4, 5;"), 1U);
  EXPECT_EQ(cost_of("and.b32 %r4, %r1, %r2; xor.b32 %r3, %r4, 5;"), 1U);
  EXPECT_EQ(cost_of("neg.f32 %r4, %r1; mul.f32 %r3, %r4, %r2;"), 1U);
  EXPECT_EQ(cost_of("mul.lo.s32 %r4, %r1, %r2; mov.b32 %r3, %r1;"), 0U);
}

TEST(Lower, ExpandsDivision) {
  // The counts are those of workloads/micro/arithmetic.cu on an H100.
  EXPECT_EQ(cost_of("div.rn.f32 %r3, %r1, %r2;"), 11U);
  EXPECT_EQ(cost_of("div.u32 %r3, %r1, %r2;"), 18U);
}

TEST(Lower, HoistsLoadsButNotAboveAStoreThatMayAlias) {
  const auto copies = [](const std::string& suffix) {
    return accesses("mad.wide.u32 %rd1, %lane, 4, %data;" +
                    lab::repeat(3, "ld.global" + suffix +
                                       ".u32 %r1$, [%rd1+$00]; st.global.u32 [%data+$00], %r1$;"));
  };
  EXPECT_EQ(copies(""), "LSLSLS");
  EXPECT_EQ(copies(".nc"), "LLLSSS");
}

TEST(Lower, MergesAlignedNeighboursInSharedMemory) {
  const auto row = [](const std::string& pitch) {
    return accesses("mov.u32 %r1, tile; mad.lo.u32 %r1, %lane, " + pitch + R"(, %r1;
        ld.shared.u32 %r2, [%r1]; ld.shared.u32 %r3, [%r1+4];
        ld.shared.u32 %r4, [%r1+8]; ld.shared.u32 %r5, [%r1+12];
        st.global.v4.u32 [%data], {%r2, %r3, %r4, %r5};)");
  };
  EXPECT_EQ(row("16"), "LS");
  EXPECT_EQ(row("24"), "LLS");
  EXPECT_EQ(row("20"), "LLLLS");
}

TEST(Lower, UnrollsACountedLoopUnlessForbidden) {
  const auto loop = [](const std::string& pragma) {
    return lowered("mov.u64 %rd1, %data; mov.u32 %r1, %lane; mov.u32 %r3, 0; AGAIN: " + pragma + R"(
        ld.global.u32 %r2, [%rd1]; add.u32 %r3, %r3, %r2; add.u64 %rd1, %rd1, 4; add.u32 %r1, %r1, 1;
        setp.lt.u32 %p1, %r1, %size; @%p1 bra AGAIN; st.global.u32 [%data], %r3;)");
  };
  const Program unrolled = loop("");
  EXPECT_EQ(accesses(unrolled, unrolled.blocks[1].unrolled), "LLLL");
  EXPECT_EQ(loop(".pragma \"nounroll\";").blocks[1].copies, 1);
}

TEST(Lower, PredicatesOnlyShortArms) {
  const auto blocks = [](unsigned stores) {
    return lowered("setp.eq.u32 %p1, %lane, 0; @%p1 bra SKIP;" +
                   lab::repeat(stores, "st.global.u32 [%data+$00], %lane;") +
                   "SKIP: st.global.u32 [%data], %lane;")
        .blocks.size();
  };
  EXPECT_EQ(blocks(7), 1U);
  EXPECT_EQ(blocks(8), 3U);
}

TEST(Lower, KnowsWhenTheOrderOfBlocksMatters) {
  EXPECT_FALSE(lowered("atom.global.add.u32 %r1, [%data], 1;").depends_on_order);
  EXPECT_TRUE(lowered("atom.global.add.f32 %f1, [%data], 0f3f800000;").depends_on_order);
  EXPECT_TRUE(lowered("atom.global.add.u32 %r1, [%data], 1; st.global.u32 [%data+4], %r1;")
                  .depends_on_order);
}

constexpr std::string_view kSaxpyLoop = R"(mad.wide.u32 %rd1, %lane, 4, %data; mov.u32 %r1, 0;
    AGAIN: .pragma "nounroll"; ld.global.f32 %f1, [%rd1]; ld.global.f32 %f2, [%rd1+512];
    fma.rn.f32 %f3, %f1, 0f40000000, %f2; st.global.f32 [%rd1+512], %f3;
    add.u64 %rd1, %rd1, 1024; add.u32 %r1, %r1, 1; setp.lt.u32 %p1, %r1, %size; @%p1 bra AGAIN;)";

TEST(Lower, EncodesFixedLatenciesAsDelaysAndOthersAsScoreboards) {
  EXPECT_EQ(machine::to_text(lowered(std::string(kSaxpyLoop))), R"(block 0 -> 1
   +1 LDC sets=5
   +1 S2R sets=6
   +1 NOP
   +1 NOP
   +1 ULDC
   +1 MOV
   +1 IMAD.WIDE waits=5 waits=6
block 1 -> 1 2
   +1 ld.global.f32 [0] sets=0
   +1 ld.global.f32 [1] sets=1
   +1 VIADD
   +1 IADD3
   +4 ISETP
   +1 IMAD.X
   +1 FFMA waits=0 waits=1
   +5 st.global.f32 [2]
   +6 bra
block 2
   +1 ret
)");
}

TEST(Lower, PacksBundlesAndClausesForAVliwMachine) {
  EXPECT_EQ(machine::to_text(lowered(std::string(kSaxpyLoop), "hd6950")), R"(block 0 -> 1
   +8 x:LSHL | y:MOV
   +8 x:ADD_INT
block 1 -> 1 2
   +8 y:ADD_INT | x:ADD_INT
   +8 x:SETGT_INT
   +8 x:PRED_SETNE_INT
   +8 ld.global.f32 [0] sets=0 new-clause
   +8 ld.global.f32 [1] sets=1
   +8 x:MULADD_IEEE waits=0 waits=1 new-clause
   +8 x:LSHR
   +8 st.global.f32 [2] new-clause
   +8 bra new-clause
block 2
   +8 ret
)");
}

TEST(Lower, TakesAMatrixLoadToDifferAmongLanes) {
  // An atomic on a uniform address would be made once for the warp.
  const Program program = lowered(R"(ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r1}, [tile];
      mad.wide.u32 %rd1, %r1, 4, %data; red.global.add.u32 [%rd1], 1;)");
  EXPECT_TRUE(std::ranges::none_of(program.operations,
                                   [](const auto& each) { return each.traits.aggregated; }));
  EXPECT_TRUE(std::ranges::any_of(lowered("red.global.add.u32 [%data], 1;").operations,
                                  [](const auto& each) { return each.traits.aggregated; }));
}

TEST(Lower, EachCompilerHasItsOwnNamesForTheSameRecipes) {
  const gpu::RecipeBook& ptxas = gpu::RecipeBook::of("ptxas");
  for (const std::string& name : gpu::compiler_names()) {
    const gpu::RecipeBook& book = gpu::RecipeBook::of(name);
    EXPECT_EQ(book.recipes().size(), ptxas.recipes().size()) << name << " has one that nobody uses";
    for (const auto& [recipe, ingredients] : book.recipes()) {
      for (const gpu::Ingredient& each : ingredients) {
        const bool is_nvidias =
            std::ranges::count(ptxas[recipe], each.name, &gpu::Ingredient::name);
        EXPECT_TRUE(name == "ptxas" || each.name == "MOV" || !is_nvidias) << name << " " << recipe;
      }
    }
  }
  EXPECT_EQ(gpu::RecipeBook::of("amdgcn")["f32.fma"].front().name, "v_fma_f32");
  EXPECT_ANY_THROW(ptxas["f32.cube_root"]);
}

}  // namespace
}  // namespace warpglass::lower
