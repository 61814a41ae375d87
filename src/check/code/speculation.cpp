#include "check/code/speculation.h"

#include <algorithm>
#include <cstring>
#include <ranges>
#include <set>

namespace warpglass::check {
namespace {

using ptx::Class;
using ptx::RegisterId;
using OperandKind = ptx::Operand::Kind;

constexpr size_t kLongestSlice = 8;
constexpr unsigned kMostStepsToSelection = 4;
constexpr ptrdiff_t kMostReaders = 3;
constexpr unsigned kMostSteps = 1000;

bool is_selection(const ptx::Instruction& instruction) {
  return instruction.opcode() == ptx::Opcode::Selp &&
         instruction.operands[3].is(OperandKind::Register);
}

/// The first selection that a result, or something computed from it, comes to.
const ptx::Instruction* find_selection(const DataFlow& flow, uint32_t position, unsigned steps) {
  const ptx::Instruction* found = nullptr;
  flow.at(position).for_each_written([&](RegisterId id) {
    const std::vector<uint32_t>& readers = flow.readers_of(id);
    const auto later =
        std::ranges::subrange(std::ranges::upper_bound(readers, position), readers.end());
    for (const uint32_t reader : later | std::views::take(kMostReaders)) {
      if (found != nullptr) break;
      if (is_selection(flow.at(reader))) {
        found = &flow.at(reader);
      } else if (steps > 1 && flow.at(reader).kind() == Class::Compute) {
        found = find_selection(flow, reader, steps - 1);
      }
    }
  });
  return found;
}

/// The comparison that gives a predicate one value throughout the routine, or null.
const ptx::Instruction* fixed_comparison(const DataFlow& flow, RegisterId id) {
  if (flow.writers_of(id).size() != 1) return nullptr;
  const ptx::Instruction& writer = flow.at(flow.writers_of(id).front());
  bool is_fixed = writer.opcode() == ptx::Opcode::Setp && writer.operands.size() == 3 &&
                  writer.operands[0].is(OperandKind::Register);
  writer.for_each_read([&](RegisterId source) {
    is_fixed &= flow.writers_of(source).size() == 1 && !flow.is_in_loop(flow.writers_of(source)[0]);
  });
  return is_fixed ? &writer : nullptr;
}

bool have_same_sources(const ptx::Instruction& a, const ptx::Instruction& b) {
  return std::ranges::equal(a.sources(), b.sources(), [](const auto& x, const auto& y) {
    return x.kind == y.kind && x.index == y.index && x.value == y.value;
  });
}

}  // namespace

bool Speculation::add_to_slice(const DataFlow& flow, uint32_t load, RegisterId id) {
  const std::vector<uint32_t>& writers = flow.writers_of(id);
  if (writers.size() != 1 || writers.front() < load) {
    inputs_.push_back(id);
    return flow.routine().liveness.ranges[id].first < load;
  }
  const ptx::Instruction& writer = flow.at(writers.front());
  bool is_possible = writer.kind() == Class::Compute && !writer.is_guarded() &&
                     !writer.reads_clock() && !writer.effects().arithmetic.reads_carry &&
                     slice_.size() < kLongestSlice;
  slice_.push_back(writers.front());
  writer.for_each_read(
      [&](RegisterId source) { is_possible = is_possible && add_to_slice(flow, load, source); });
  return is_possible;
}

/// In a lane that is supposed to drop the result.
std::optional<bool> Speculation::value_of(const DataFlow& flow, RegisterId id) const {
  if (id == predicate_) return drops_if_;
  const ptx::Instruction* ours = fixed_comparison(flow, predicate_);
  const ptx::Instruction* other = fixed_comparison(flow, id);
  if (ours == nullptr || other == nullptr || !have_same_sources(*ours, *other)) return std::nullopt;
  if (ours->mnemonic == other->mnemonic) return drops_if_;
  const bool are_opposite = ours->effects().arithmetic.tests_equality &&
                            other->effects().arithmetic.tests_equality &&
                            ours->type() == other->type() && !is_float(ours->type());
  return are_opposite ? std::optional(!drops_if_) : std::nullopt;
}

/// Follows every path from the load, until the registers that depend on it are dead.
bool Speculation::is_dropped(const DataFlow& flow, uint32_t load) const {
  struct State {
    uint32_t position;
    bool knows_predicate;
    std::set<RegisterId> dependent;

    auto operator<=>(const State&) const = default;
  };
  const exec::Routine& routine = flow.routine();
  std::set<State> seen;
  std::vector<State> pending{{load + 1, true}};
  flow.at(load).for_each_written([&](RegisterId id) { pending.back().dependent.insert(id); });
  while (!pending.empty()) {
    State state = std::move(pending.back());
    pending.pop_back();
    std::erase_if(state.dependent, [&](RegisterId id) {
      const ptx::Liveness::Range range = routine.liveness.ranges[id];
      return state.position < range.first || state.position > range.last;
    });
    if (state.dependent.empty() || !seen.insert(state).second) continue;
    if (seen.size() > kMostSteps) return false;

    const exec::Op& op = routine.ops[state.position++];
    const ptx::Instruction& step = *op.instruction;
    const auto known = [&](RegisterId id, bool is_negated) -> std::optional<bool> {
      const auto value = state.knows_predicate ? value_of(flow, id) : std::nullopt;
      return value ? std::optional(*value != is_negated) : std::nullopt;
    };
    const std::optional<bool> runs =
        step.is_guarded() ? known(step.guard, step.guard_negated) : true;
    if (runs == false) {
      pending.push_back(std::move(state));
      continue;
    }
    bool depends = false;
    step.for_each_read([&](RegisterId id) { depends |= state.dependent.contains(id); });
    if (const auto first = is_selection(step)
                               ? known(step.operands[3].index, step.operands[3].negated)
                               : std::nullopt) {
      const ptx::Operand& chosen = step.operands[*first ? 1 : 2];
      depends = chosen.is(OperandKind::Register) && state.dependent.contains(chosen.index);
    }
    const bool computes = step.kind() == Class::Compute && !step.effects().arithmetic.writes_carry;
    if ((depends && !computes) || op.flow == exec::Flow::IndexedBranch) return false;
    step.for_each_written([&](RegisterId id) {
      if (depends) state.dependent.insert(id);
      if (!depends && runs) state.dependent.erase(id);
      state.knows_predicate &= std::ranges::count(inputs_, id) == 0;
    });
    if (!step.ends_block() || !runs) pending.push_back(state);
    state.position = static_cast<uint32_t>(op.position + op.offset);
    if (op.flow == exec::Flow::Branch) pending.push_back(std::move(state));
  }
  return true;
}

std::optional<Speculation> Speculation::of(const DataFlow& flow, uint32_t load) {
  const ptx::Instruction* selection = find_selection(flow, load, kMostStepsToSelection);
  if (selection == nullptr) return std::nullopt;
  Speculation speculation;
  speculation.predicate_ = selection->operands[3].index;
  if (!speculation.add_to_slice(flow, load, speculation.predicate_)) return std::nullopt;
  std::ranges::sort(speculation.slice_);
  speculation.slice_.erase(std::ranges::unique(speculation.slice_).begin(),
                           speculation.slice_.end());
  for (const bool value : {false, true}) {
    speculation.drops_if_ = value;
    if (speculation.is_dropped(flow, load)) return speculation;
  }
  return std::nullopt;
}

exec::LaneMask Speculation::dropping_lanes(exec::Warp& warp, exec::Frame& scratch) const {
  exec::Frame& frame = warp.frame();
  const exec::Routine& routine = *frame.routine;
  scratch.routine = &routine;
  scratch.stack_base = frame.stack_base;
  scratch.registers.grow_to(routine.register_bytes);
  for (const RegisterId id : inputs_) {
    std::memcpy(routine.slots[id].locate(scratch.registers.data()),
                warp.lanes<std::byte>(routine.slots[id]),
                exec::slot_bytes(exec::width_of(routine.code.registers[id])));
  }
  warp.enter(scratch);
  for (const uint32_t position : slice_)
    routine.ops[position].handler(warp, routine.ops[position], exec::kAllLanes);
  const exec::LaneMask holds = warp.predicate(routine.slots[predicate_]);
  warp.enter(frame);
  return drops_if_ ? holds : ~holds;
}

}  // namespace warpglass::check
