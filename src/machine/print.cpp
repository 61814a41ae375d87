#include "machine/print.h"

#include <fmt/format.h>

#include <bit>

namespace warpglass::machine {
namespace {

std::string line_of(const Operation& operation, const Origin& origin) {
  std::string line = fmt::format("  {:+3} {}", int{operation.delay}, origin.text);
  if (operation.action == Action::AwaitGroups) line += fmt::format(" {}", operation.groups_left);
  if (operation.traits.spills) line += fmt::format(" spill{}", operation.spill_place);
  if (operation.access != kNoAccess) line += fmt::format(" [{}]", operation.access);
  for (ScoreboardSet rest = operation.waits; rest != 0; rest &= rest - 1)
    line += fmt::format(" waits={}", std::countr_zero(rest));
  if (operation.scoreboard != kNoScoreboard) line += fmt::format(" sets={}", operation.scoreboard);
  if (operation.switches_clause) line += " new-clause";
  return line + '\n';
}

std::string lines_of(const Program& program, Schedule schedule) {
  std::string text;
  for (uint32_t index = schedule.begin; index < schedule.end; ++index)
    text += line_of(program.operations[index], program.origins[index]);
  return text;
}

}  // namespace

std::string to_text(const Program& program) {
  std::string text;
  for (BlockId id = 0; id < program.blocks.size(); ++id) {
    const Block& block = program.blocks[id];
    text += fmt::format("block {}{}{}{}\n", id, block.just_in_time ? " just-in-time" : "",
                        block.successors.empty() ? "" : " -> ", fmt::join(block.successors, " "));
    text += lines_of(program, block.once);
    if (block.copies == 1) continue;
    text += fmt::format("block {} unrolled {} times\n", id, block.copies);
    text += lines_of(program, block.unrolled);
  }
  return text;
}

}  // namespace warpglass::machine
