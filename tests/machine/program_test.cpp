#include <gmock/gmock.h>

#include "machine/print.h"
#include "machine/validate.h"
#include "support/error.h"

namespace warpglass::machine {
namespace {

/// A loop that loads and adds.
Program sound_program() {
  return {
      .operations = {{.access = 0, .action = Action::Load, .port = kGlobalPort, .scoreboard = 3},
                     {.waits = set_of(3), .delay = 2, .port = 0}},
      .origins = {{"LDG"}, {"FADD"}},
      .blocks = {{.once = {0, 2}, .successors = {0}, .accesses = 1}},
      .map = {.sites = {{.access = 0, .starts_block = true}}, .first_site = {0}}};
}

TEST(MachineProgram, PrintsABlockWithItsSuccessorsAndDependences) {
  EXPECT_EQ(to_text(sound_program()), "block 0 -> 0\n   +1 LDG [0] sets=3\n   +2 FADD waits=3\n");
}

TEST(MachineProgram, TheValidatorNamesEachFlaw) {
  validate(sound_program());
  const auto expect_flaw = [](const std::string& words, void (*spoil)(Program&)) {
    Program program = sound_program();
    spoil(program);
    EXPECT_THAT([&] { validate(program); },
                testing::ThrowsMessage<Error>(testing::HasSubstr(words)));
  };
  expect_flaw("no origin", [](Program& program) { program.origins.pop_back(); });
  expect_flaw("block 0 leads", [](Program& program) { program.blocks[0].successors = {1}; });
  expect_flaw("do not exist", [](Program& program) { program.blocks[0].once.end = 3; });
  expect_flaw("is no loop", [](Program& program) { program.blocks[0] = {.copies = 2}; });
  expect_flaw("0 has a footprint", [](Program& program) { program.operations[0].access = 1; });
  expect_flaw("repeats", [](Program& program) { program.operations[1] = program.operations[0]; });
  expect_flaw("scoreboard", [](Program& program) { program.operations[0].scoreboard = 60; });
  expect_flaw("memory port", [](Program& program) { program.operations[1].port = kSharedPort; });
  expect_flaw("site 0", [](Program& program) { program.map.sites[0].block = 1; });
}

}  // namespace
}  // namespace warpglass::machine
