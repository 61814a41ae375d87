#include "listing/lines.h"

#include <algorithm>

#include "lower/steps.h"

namespace warpglass::listing {

using machine::Action;

Lines::Lines(const exec::Kernel& kernel) {
  for (const exec::Routine& routine : kernel.routines()) {
    for (const exec::Op& op : routine.ops) {
      by_line_[op.instruction->ptx_line].push_back(ops_.size());
      ops_.push_back(&op);
    }
  }
}

template <class Matches>
std::optional<SiteId> Lines::find(const Instruction& instruction, Matches matches) const {
  const auto sites = by_line_.find(instruction.ptx_line);
  if (sites == by_line_.end()) return std::nullopt;
  const auto found =
      std::ranges::find_if(sites->second, [&](SiteId site) { return matches((*this)[site]); });
  return found == sites->second.end() ? std::nullopt : std::optional(*found);
}

std::optional<SiteId> Lines::site_of(const Instruction& instruction) const {
  return find(instruction, [](const ptx::Instruction&) { return true; });
}

std::optional<SiteId> Lines::counterpart_of(const Instruction& instruction) const {
  return find(instruction,
              [&](const ptx::Instruction& each) { return can_stand_for(instruction, each); });
}

std::optional<SiteId> Lines::jump_of(const Instruction& instruction) const {
  return find(instruction, [](const ptx::Instruction& each) { return each.ends_block(); });
}

bool can_stand_for(const Instruction& instruction, const ptx::Instruction& original) {
  const std::optional<Action> action = opcode_of(instruction).action;
  if (!action) return false;
  const ptx::Space space = original.space();
  const Action wanted = lower::action_of(original);
  if (action == Action::ConstantLoad) return wanted == Action::Load && space == ptx::Space::Const;
  if (wanted != action || is_among(space, ptx::Space::Param, ptx::Space::Argument)) return false;
  // A spill is listed under whichever instruction is near.
  const bool is_local = instruction.opcode() == "LDL" || instruction.opcode() == "STL";
  return space == ptx::Space::Generic ? !is_local : is_local == (space == ptx::Space::Local);
}

}  // namespace warpglass::listing
