#include "machine/validate.h"

#include <algorithm>

#include "support/error.h"

namespace warpglass::machine {
namespace {

void require(bool holds, std::string_view part, size_t index, std::string_view flaw) {
  if (!holds) fail("the machine program is unsound: {} {} {}", part, index, flaw);
}

void validate_operation(const Program& program, uint32_t index, unsigned accesses) {
  const Operation& operation = program.operations[index];
  const auto check = [&](bool holds, std::string_view flaw) {
    require(holds, "operation", index, flaw);
  };
  check(operation.port < kPorts, "has no such port");
  check(operation.waits >> kScoreboards == 0 &&
            (operation.scoreboard < kScoreboards || operation.scoreboard == kNoScoreboard),
        "names a scoreboard that does not exist");
  check(!operation.needs_free_scoreboard || operation.scoreboard != kNoScoreboard,
        "needs a free scoreboard but sets none");
  check(operation.access == kNoAccess ||
            (operation.access < accesses && has_footprint(operation.action)),
        "has a footprint that its block does not give it");
  check(operation.action != Action::Compute || is_pipe(operation.port) || operation.port == kNoPort,
        "computes on a memory port");
  check(!has_footprint(operation.action) || !is_pipe(operation.port), "accesses memory on a pipe");
  check(!operation.traits.spills || operation.spill_place < program.spilled_registers,
        "spills beyond the thread's spilled registers");
  const uint32_t file = program.origins[index].file;
  check(file == Origin::kNoFile || file < program.files.size(), "names an unknown file");
}

void validate_schedule(const Program& program, BlockId id, Schedule schedule, unsigned accesses) {
  require(schedule.begin <= schedule.end && schedule.end <= program.operations.size(), "block", id,
          "has operations that do not exist");
  std::vector<bool> is_made(accesses);
  for (uint32_t index = schedule.begin; index < schedule.end; ++index) {
    validate_operation(program, index, accesses);
    const uint16_t access = program.operations[index].access;
    if (access == kNoAccess) continue;
    require(!is_made[access], "operation", index, "repeats another's footprint");
    is_made[access] = true;
  }
}

void validate_block(const Program& program, BlockId id) {
  const Block& block = program.blocks[id];
  const auto exists = [&](BlockId other) { return other < program.blocks.size(); };
  require(std::ranges::all_of(block.successors, exists) &&
              (block.next == kNoBlock || exists(block.next)),
          "block", id, "leads to one that does not exist");
  require(block.copies == 1 || (block.copies > 1 && std::ranges::count(block.successors, id) != 0),
          "block", id, "is unrolled but is no loop");
  validate_schedule(program, id, block.once, block.accesses);
  validate_schedule(program, id, block.unrolled, block.accesses * block.copies);
}

}  // namespace

void validate(const Program& program) {
  require(program.origins.size() == program.operations.size(), "operation", program.origins.size(),
          "has no origin");
  for (BlockId id = 0; id < program.blocks.size(); ++id) validate_block(program, id);
  for (size_t index = 0; index < program.map.sites.size(); ++index) {
    const Site& site = program.map.sites[index];
    require(site.block < program.blocks.size(), "site", index, "is in no block");
    require(site.access == kNoAccess || site.access < program.blocks[site.block].accesses, "site",
            index, "has a footprint that its block does not count");
    require(site.slow_path == kNoBlock || (site.slow_path < program.blocks.size() &&
                                           program.blocks[site.slow_path].accesses == 0),
            "site", index, "has a slow path that is no block of arithmetic");
    require(!site.may_suspend || site.starts_block, "site", index, "suspends within a block");
  }
}

}  // namespace warpglass::machine
