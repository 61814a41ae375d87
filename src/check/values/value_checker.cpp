// Follows undefined values through registers.

#include "check/values/value_checker.h"

#include <fmt/core.h>

#include <algorithm>

namespace warpglass::check {

using exec::LaneMask;
using ptx::Class;
using OperandKind = ptx::Operand::Kind;

namespace {

/// Whether a selection leaves out this register, whose mark then says nothing of the result.
bool is_passed_over(const ptx::Instruction& instruction, ptx::RegisterId id, exec::Frame& frame,
                    unsigned lane) {
  if (instruction.opcode() != ptx::Opcode::Selp) return false;
  const ptx::Operand& condition = instruction.operands[3];
  if (!condition.is(OperandKind::Register) || condition.index == id) return false;
  const bool holds = (value_of(condition, frame, lane) != 0) != condition.negated;
  const ptx::Operand& chosen = instruction.operands[holds ? 1 : 2];
  return !chosen.is(OperandKind::Register) || chosen.index != id;
}

}  // namespace

ValueChecker::ValueChecker(LaunchContext& context)
    : context_(context),
      peers_(context.shared<Peers<ValueChecker>>()),
      warps_(context.warps_per_block()),
      shared_(context.shared_bytes(), false) {}

void ValueChecker::on_block_start(exec::Block& block) {
  if (std::exchange(block_, &block) != &block) peers_.add(block, *this);
  shared_.clear();
  shared_.define(0, exec::kReservedSharedBytes);
  for (WarpState& warp : warps_) {
    if (std::exchange(warp.has_taints, false)) {
      warp.frames.clear();
      warp.last_frame = nullptr;
      warp.carries = 0;
    }
    if (!std::exchange(warp.has_stack, false)) continue;
    for (std::vector<Mark>& stack : warp.stacks) stack.clear();
  }
  pending_.op = nullptr;
}

void ValueChecker::report(const exec::Warp& warp, const exec::Op& op, unsigned lane, Mark mark,
                          const char* use) {
  const Finding& due = context_.sources.finding_of(mark);
  context_.findings.add({due.kind, &context_.sources, uintptr_t{mark.source}}, [&] {
    Finding finding = due;
    finding.other = context_.event(warp, op, lane, "use");
    finding.message += fmt::format(", and {}", use);
    return finding;
  });
}

void ValueChecker::require_defined(exec::Warp& warp, const exec::Op& op, ptx::RegisterId id,
                                   LaneMask lanes, const char* use) {
  FrameTaints& taints = taints_of(warp);
  for (const unsigned lane : exec::each_lane(taints.lanes_of(id) & lanes))
    report(warp, op, lane, taints[id].marks[lane], use);
  taints.clear(id, lanes);
}

ValueChecker::Pending& ValueChecker::begin(const exec::Warp& warp, const exec::Op& op) {
  if (std::exchange(pending_.op, &op) == &op) return pending_;
  warps_[warp.index()].has_taints = true;
  pending_.marks.fill({});
  pending_.any = {};
  pending_.loading = 0;
  pending_.unwritten.clear();
  pending_.targets.clear();
  propagation_.clear();
  return pending_;
}

void ValueChecker::follow_operands(exec::Warp& warp, const exec::Op& op, LaneMask active,
                                   LaneMask executing) {
  const ptx::Instruction& instruction = *op.instruction;
  const ptx::Effects& effects = instruction.effects();
  const FrameTaints& taints = taints_of(warp);
  const WarpState& state = warps_[warp.index()];
  pending_.op = nullptr;
  const LaneMask carried = effects.arithmetic.reads_carry ? state.carries & executing : 0;
  LaneMask tainted = carried;
  instruction.for_each_read([&](ptx::RegisterId id) { tainted |= taints.lanes_of(id); });
  if ((tainted & active) == 0) return;

  if (instruction.is_guarded())
    require_defined(warp, op, instruction.guard, active, "it decides a branch");
  for (const ptx::Operand& operand : instruction.operands) {
    if (!operand.is(OperandKind::Address) || !operand.elements.front().is(OperandKind::Register))
      continue;
    require_defined(warp, op, operand.elements.front().index, executing,
                    "it is used as an address");
  }
  if (op.flow == exec::Flow::IndexedBranch || op.flow == exec::Flow::Barrier) {
    instruction.for_each_read([&](ptx::RegisterId id) {
      require_defined(warp, op, id, executing, "it decides a branch");
    });
  }
  if (executing == 0 || instruction.opcode() == ptx::Opcode::St ||
      is_among(effects.kind, Class::Call, Class::Atomic))
    return;

  Pending& pending = begin(warp, op);
  instruction.for_each_read([&](ptx::RegisterId id) {
    for (const unsigned lane : exec::each_lane(taints.lanes_of(id) & executing)) {
      if (is_passed_over(instruction, id, warp.frame(), lane)) continue;
      Mark mark = taints[id].marks[lane];
      // Choosing by an undefined condition or amount is no mere copy.
      mark.is_computed |= warp.frame().routine->code.registers[id] == ptx::Type::Pred ||
                          Propagation::is_steered(instruction, taints, lane);
      pending.marks[lane] = worse(pending.marks[lane], mark);
      pending.any = worse(pending.any, mark);
    }
  });
  for (const unsigned lane : exec::each_lane(carried)) pending.marks[lane] = state.carry_mark;
  // Lanes that meet from different places lose their marks.
  const bool runs_now = op.flow == exec::Flow::Next ||
                        (op.flow == exec::Flow::Collective &&
                         (warp.lanes<uint32_t>(op.members)[exec::first_lane(executing)] &
                          warp.live_lanes() & ~executing) == 0);
  if (runs_now && instruction.has_destination() && instruction.address() == nullptr &&
      instruction.opcode() != ptx::Opcode::Alloca)
    propagation_.follow(warp, op, executing, taints, carried);
}

void ValueChecker::on_lanes_meet(exec::Warp& warp, const exec::Op& op, LaneMask lanes) {
  // Lanes that come from several places have operands of their own, which cannot be replayed.
  const auto [collective, arrived] = std::exchange(warps_[warp.index()].collective, {});
  if (lanes == exec::kAllLanes || op.instruction->opcode() != ptx::Opcode::Shfl ||
      !op.instruction->operands[1].is(OperandKind::Register) || collective != &op ||
      (lanes & ~arrived) != 0)
    return;
  Pending& pending = begin(warp, op);
  propagation_.follow_absent_lanes(warp, op, lanes);
  Mark mark = context_.sources.mark_for(op, [&] {
    return Finding{
        .kind = Kind::Barrier,
        .event = context_.event(warp, op, exec::first_lane(lanes), "shuffle"),
        .message = fmt::format("a shuffle among lanes {:#010x} reads from a lane that takes no "
                               "part, so its value is undefined",
                               lanes),
        .advice =
            "let every lane that is read from take part, or ignore what comes from the others"};
  });
  mark.is_computed = 1;  // Unlike padding, it is not worth copying to global memory.
  pending.any = worse(pending.any, mark);
}

void ValueChecker::follow_results(exec::Warp& warp, const exec::Op& op, LaneMask lanes) {
  const ptx::Instruction& instruction = *op.instruction;
  const bool is_pending = std::exchange(pending_.op, nullptr) == &op;
  FrameTaints& taints = taints_of(warp);
  instruction.for_each_written([&](ptx::RegisterId id) { taints.clear(id, lanes); });
  WarpState& state = warps_[warp.index()];
  const bool writes_carry = instruction.effects().arithmetic.writes_carry;
  if (writes_carry) state.carries &= ~lanes;
  if (!is_pending) return;

  std::ranges::sort(pending_.unwritten);
  pending_.unwritten.erase(std::ranges::unique(pending_.unwritten).begin(),
                           pending_.unwritten.end());
  if (!pending_.targets.empty()) return mark_stored(warp, op, lanes);
  if (!pending_.unwritten.empty() && instruction.has_destination()) {
    propagation_.follow_memory(warp, op, lanes, pending_.unwritten);
  } else if (pending_.loading != 0 && instruction.has_destination()) {
    mark_loaded(warp, op);
  }
  const bool computes = !Propagation::only_moves(instruction);
  for (const Propagation::Result& result : propagation_.results()) {
    for (const unsigned lane : exec::each_lane(lanes)) {
      Mark mark = pending_.marks[lane] ? pending_.marks[lane] : pending_.any;
      if (result.bits[lane] == 0 || !mark) continue;
      mark.is_computed |= computes;
      mark.is_shifted = Propagation::leaves_shifted(instruction, mark.is_shifted);
      taints.set(result.id, lane, result.bits[lane], mark);
      if (!writes_carry) continue;
      state.carries |= exec::lane_bit(lane);
      state.carry_mark = mark;
    }
  }
}

}  // namespace warpglass::check
