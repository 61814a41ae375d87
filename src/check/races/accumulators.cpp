#include "check/races/accumulators.h"

namespace warpglass::check {

using ptx::Class;

void AccumulatorChecker::follow(const exec::Warp& warp, const exec::Op& op, exec::LaneMask lanes) {
  WarpState& state = warps_[warp.index()];
  const ptx::Instruction& instruction = *op.instruction;
  if (instruction.effects().group == ptx::Group::Products) {
    if (instruction.kind() == Class::Commit) ++state.committed;
    if (instruction.kind() == Class::AwaitGroup) {
      const auto left = static_cast<uint32_t>(instruction.operands[0].value);
      if (state.committed > left) state.awaited = std::max(state.awaited, state.committed - left);
    }
    if (instruction.kind() != Class::Product) return;
    if (std::exchange(state.routine, op.routine) != op.routine) state.registers.clear();
    state.registers.resize(context_.routine_of(op).code.registers.size());
    instruction.for_each_written(
        [&](ptx::RegisterId id) { state.registers[id] = {&op, state.committed}; });
    state.issued = state.committed + 1;
    return;
  }
  if (state.awaited >= state.issued || op.routine != state.routine) return;

  Flight read;
  instruction.for_each_read([&](ptx::RegisterId id) {
    const Flight& flight = state.registers[id];
    if (flight.product != nullptr && flight.group >= state.awaited) read = flight;
  });
  // The assembler makes nothing of a move: it only gives the register another name.
  const bool renames = instruction.opcode() == ptx::Opcode::Mov;
  instruction.for_each_written(
      [&](ptx::RegisterId id) { state.registers[id] = renames ? read : Flight{}; });
  if (read.product == nullptr || renames) return;
  context_.findings.add({Kind::Race, &op, reinterpret_cast<uintptr_t>(read.product)}, [&] {
    const unsigned lane = exec::first_lane(lanes);
    return Finding{.event = context_.event(warp, op, lane, "use of an accumulator"),
                   .other = context_.event(warp, *read.product, lane, "product"),
                   .message = "an accumulator is used while a product may still be writing it",
                   .advice = "commit the product and wait for it with wgmma.wait_group first"};
  });
}

}  // namespace warpglass::check
