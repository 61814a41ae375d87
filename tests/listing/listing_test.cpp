// Listings in the form that nvdisasm prints, cut down from those of ptxas 13.0 for sm_90.

#include "listing/listing.h"

#include <gmock/gmock.h>

#include "exec/loaded_module.h"
#include "listing/opcodes.h"
#include "ptx/parse.h"
#include "tests/lab/machine.h"

namespace warpglass::listing {
namespace {

using machine::Action;
using testing::ElementsAre;

/// The numbers in the comments are those of the lines.
constexpr std::string_view kSum = R"(.version 8.0
.target sm_90
.address_size 64
.visible .entry sum(.param .u64 data, .param .u32 size) {
  .reg .pred %p; .reg .b32 %i, %n; .reg .f32 %x, %sum; .reg .b64 %at, %base;
  ld.param.u64 %base, [data];
  ld.param.u32 %n, [size];
  mov.u32 %i, %tid.x;                // 8
  mov.f32 %sum, 0f00000000;
AGAIN:
  mad.wide.u32 %at, %i, 4, %base;    // 11
  ld.global.f32 %x, [%at];
  add.f32 %sum, %sum, %x;
  add.u32 %i, %i, 1;                 // 14
  setp.lt.s32 %p, %i, %n;
  @%p bra AGAIN;
  div.rn.f32 %sum, %sum, %x;         // 17
  st.global.f32 [%base], %sum;
  ret;
})";

std::string at(unsigned line, const std::vector<std::string>& instructions) {
  std::string text = fmt::format("\t//## File \".nv_debug_ptx_txt\", line {}\n", line);
  for (const std::string& instruction : instructions) text += "  /*0010*/  " + instruction + " ;\n";
  return text;
}

const std::string kLoopOnce = at(11, {"IMAD.WIDE.U32 R6, R0, 0x4, R10"}) +
                              at(12, {"LDG.E R4, desc[UR4][R6.64]"}) + at(13, {"FADD R3, R3, R4"});
const std::string kPlainEnd = at(18, {"STG.E desc[UR4][R10.64], R3"}) + at(19, {"EXIT"});

machine::Program lowered(const std::string& loop, const std::string& end = kPlainEnd) {
  const std::string listing =
      "sum:\n" + at(8, {"S2R R0, SR_TID.X"}) + ".L_x_0:\n" + loop + at(14, {"VIADD R0, R0, 0x1"}) +
      at(15, {"ISETP.GE.AND P1, PT, R0, R15, PT"}) + at(16, {"@!P1 BRA `(.L_x_0)"}) + end;
  exec::Memory memory(kMiB);
  const exec::LoadedModule module(ptx::parse(std::string(kSum)), memory);
  return lower(*module.find_kernel("sum"), described("h100"), listing, 32);
}

std::vector<std::string> names_in(const machine::Program& program, machine::Schedule schedule) {
  std::vector<std::string> names;
  for (uint32_t index = schedule.begin; index < schedule.end; ++index) {
    const std::string& text = program.origins[index].text;
    names.push_back(text.substr(0, text.find_first_of(" .")));
  }
  return names;
}

RegisterUse use_of(const std::string& instruction) {
  return registers_of(parse(at(1, {instruction})).instructions.at(0));
}

TEST(ListingText, GivesEachInstructionItsPartsAndItsLine) {
  const Text text = parse("sum:\n" + at(7, {"NOP"}) + ".L_x_1:\n" +
                          at(9, {"@!P2 LDG.E.64 R2, desc[UR8][R6.64+0x80]", "BRA `(.L_x_1)"}));
  const Instruction& load = text.instructions.at(1);
  EXPECT_EQ(load.guard, "P2");
  EXPECT_EQ(load.opcode(), "LDG");
  EXPECT_EQ(access_bytes(load), 8U);
  EXPECT_EQ(load.ptx_line, 9U);
  EXPECT_EQ(text.labels.at(text.instructions.at(2).target), 1U);
  EXPECT_THAT(text.entries, ElementsAre(0));
}

TEST(ListingText, WideOperandsTakeSeveralRegisters) {
  EXPECT_THAT(use_of("LDG.E.128 R4, desc[UR8][R2.64]").written, ElementsAre(4, 5, 6, 7));
  EXPECT_THAT(use_of("DADD R2, R4, R8").read, ElementsAre(4, 5, 8, 9));
  EXPECT_THAT(use_of("FADD R1, RZ, R2").read, ElementsAre(2));
  EXPECT_TRUE(use_of("STG.E desc[UR4][R2.64], R5").written.empty());
}

TEST(Listing, TakesOrderAndDependencesFromTheText) {
  const machine::Program program = lowered(kLoopOnce);
  const machine::Schedule loop = program.blocks.at(1).once;
  EXPECT_THAT(names_in(program, loop),
              ElementsAre("IMAD", "LDG", "FADD", "VIADD", "ISETP", "@!P1"));
  const machine::Operation& load = program.operations[loop.begin + 1];
  EXPECT_EQ(load.action, Action::Load);
  EXPECT_NE(program.operations[loop.begin + 2].waits & machine::set_of(load.scoreboard), 0U);
  EXPECT_EQ(program.operations[loop.begin + 3].waits & machine::set_of(load.scoreboard), 0U);
}

TEST(Listing, GivesEachCopyOfAnUnrolledLoadItsOwnIteration) {
  const machine::Program program =
      lowered(at(11, {"IMAD.WIDE.U32 R6, R0, 0x4, R10"}) +
              at(12, {"LDG.E R4, desc[UR4][R6.64]", "LDG.E R5, desc[UR4][R6.64+0x4]"}) +
              at(13, {"FADD R3, R3, R4", "FADD R3, R3, R5"}));
  const machine::Block& loop = program.blocks.at(1);
  ASSERT_EQ(loop.copies, 2);
  EXPECT_EQ(program.operations[loop.unrolled.begin + 1].access, 0);
  EXPECT_EQ(program.operations[loop.unrolled.begin + 2].access, 1);
}

TEST(Listing, CountsSpillsThatThePtxDoesNotHave) {
  const machine::Program program =
      lowered(at(11, {"STL.64 [R1+0x8], R8"}) + kLoopOnce + at(13, {"LDL.LU.64 R8, [R1+0x8]"}));
  EXPECT_EQ(program.spilled_registers, 4U);
  const auto spills = [](const machine::Operation& each) -> bool { return each.traits.spills; };
  EXPECT_EQ(std::ranges::count_if(program.operations, spills), 2);
}

TEST(Listing, KeepsTheSlowPathOfADivisionApart) {
  const std::string slow_path = "$__internal_0_$__cuda_sm3x_div_rn_noftz_f32_slowpath";
  const machine::Program program =
      lowered(kLoopOnce, at(17, {"MUFU.RCP R5, R4", "FCHK P0, R3, R4", "@!P0 BRA `(.L_x_8)",
                                 "MOV R2, 0x4d0", "CALL.REL.NOINC `(" + slow_path + ")"}) +
                             ".L_x_8:\n" + kPlainEnd + slow_path + ":\n" +
                             at(19, {"SHF.R.U32.HI R5, RZ, 0x17, R3", "RET.REL.NODEC R2 `(sum)"}));
  EXPECT_THAT(names_in(program, program.blocks.at(2).once),
              ElementsAre("MUFU", "FCHK", "@!P0", "STG", "EXIT"));
  const machine::BlockId slow = program.map.at(0, 10).slow_path;
  EXPECT_THAT(names_in(program, program.blocks.at(slow).once), ElementsAre("SHF", "RET"));
}

TEST(Listing, RefusesATextWithNoInstructions) {
  exec::Memory memory(kMiB);
  const exec::LoadedModule module(ptx::parse(std::string(kSum)), memory);
  EXPECT_THROW(lower(*module.find_kernel("sum"), described("h100"), "sum:\n", 32), Unaligned);
}

}  // namespace
}  // namespace warpglass::listing
