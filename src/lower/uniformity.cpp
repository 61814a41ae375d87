#include "lower/uniformity.h"

#include <algorithm>
#include <mutex>
#include <optional>

namespace warpglass::lower {
namespace {

using Kind = ptx::Operand::Kind;
using ptx::Class;
using ptx::Opcode;
using ptx::Space;

/// Bounds the search for values that a divergent branch makes differ, so that it stays linear.
constexpr uint32_t kLongestArm = 1000;

Sources sources_of(ptx::Special special) {
  using enum ptx::Special;
  if (is_among(special, Ntid, Nctaid)) return 0;
  if (is_among(special, Tid, Laneid)) return kThreadId;
  if (special == Ctaid) return kBlockId;
  return ptx::varies_by_lane(special) ? kOtherOfLane : kOtherOfBlock;
}

Sources sources_of(ptx::Variation variation) {
  switch (variation) {
    case ptx::Variation::Nothing:
    case ptx::Variation::Constants: return 0;
    case ptx::Variation::Memory: return kOtherOfBlock;
    case ptx::Variation::Lane: break;
  }
  return kOtherOfLane;
}

bool is_kernel_parameter(const exec::Routine& routine, const ptx::Instruction& instruction) {
  if (instruction.kind() != Class::Load || instruction.space() != Space::Param) return false;
  const ptx::Operand& base = instruction.operands[1].elements[0];
  return routine.code.is_kernel &&
         (!base.is(Kind::Variable) ||
          std::ranges::count(routine.code.parameters, base.index, &ptx::Operand::index) != 0);
}

}  // namespace

Uniform uniformity_of(Sources sources) {
  if ((sources & (kThreadId | kOtherOfLane)) != 0) return Uniform::Nowhere;
  return (sources & (kBlockId | kOtherOfBlock)) != 0 ? Uniform::InBlock : Uniform::InLaunch;
}

bool accesses_memory(const ptx::Instruction& instruction) {
  return instruction.effects().accesses_memory() && instruction.space() != Space::Param;
}

Memories memories_of(const exec::Routine& routine, const ptx::Instruction& instruction) {
  const ptx::Effects& effects = instruction.effects();
  if (effects.kind == Class::Call) return kStack;
  if (effects.kind == Class::Mbarrier) return kMbarriers;
  if (effects.addresses.mbarrier) return kSharedMemory | kMbarriers;
  if (effects.kind == Class::Copy) return kSharedMemory;
  if (!effects.accesses_memory() || is_kernel_parameter(routine, instruction)) return 0;
  switch (instruction.space()) {
    case Space::Shared: return kSharedMemory;
    case Space::Generic: return kSharedMemory | kStack;
    case Space::Global:
    case Space::Const: return 0;
    default: return kStack;
  }
}

const Uniformity& Uniformity::of(const exec::Kernel& kernel) {
  struct Kept {
    std::once_flag is_made;
    std::optional<Uniformity> uniformity;
  };
  Kept& kept = kernel.attachment<Kept>();
  std::call_once(kept.is_made, [&] { kept.uniformity.emplace(kernel); });
  return *kept.uniformity;
}

Uniformity::Uniformity(const exec::Kernel& kernel) {
  for (const exec::Routine& routine : kernel.routines()) {
    std::vector<Sources>& sources = sources_.emplace_back(routine.code.registers.size());
    std::vector<uint8_t>& definitions = definitions_.emplace_back(sources.size());
    is_divergent_.emplace_back(routine.ops.size());
    for (const ptx::Instruction& instruction : routine.code.body) {
      instruction.for_each_written(
          [&](ptx::RegisterId id) { definitions[id] = definitions[id] == 0 ? 1 : 2; });
    }
    for (ptx::RegisterId id = 0; id < sources.size(); ++id)
      sources[id] = definitions[id] == 0 ? kOtherOfLane : 0;
    // What is passed in registers is not followed.
    for (const auto* list : {&routine.code.parameters, &routine.code.results}) {
      for (const ptx::Operand& operand : *list) {
        if (operand.is(Kind::Register)) sources[operand.index] |= kData;
      }
    }
  }
  do {
    changed_ = false;
    for (const exec::Routine& routine : kernel.routines()) {
      for (const exec::Op& op : routine.ops) follow(routine, op);
    }
  } while (changed_);
}

Sources Uniformity::sources(uint32_t routine, const ptx::Operand& operand) const {
  if (operand.is(Kind::Register)) return sources_[routine][operand.index];
  if (operand.is(Kind::Special)) return sources_of(static_cast<ptx::Special>(operand.index));
  Sources all = 0;
  for (const ptx::Operand& element : operand.elements) all |= sources(routine, element);
  return all;
}

Sources Uniformity::read_by(uint32_t routine, const ptx::Instruction& instruction) const {
  Sources all = instruction.is_guarded() ? sources_[routine][instruction.guard] : 0;
  for (const ptx::Operand& operand : instruction.sources()) all |= sources(routine, operand);
  return all;
}

Sources Uniformity::result_of(uint32_t routine, const ptx::Instruction& instruction) const {
  return read_by(routine, instruction) | sources_of(instruction.effects().variation);
}

void Uniformity::add(uint8_t& set, uint8_t more) {
  changed_ |= (more & ~set) != 0;
  set |= more;
}

Sources Uniformity::irregularity_of(const exec::Op& op) const {
  const auto has = [&](size_t operand, Sources source) {
    return (sources(op.routine, op.instruction->operands[operand]) & source) != 0;
  };
  const auto meet = [&](size_t thread, size_t block) {
    return has(thread, kThreadId) && has(block, kBlockId);
  };
  const Opcode opcode = op.instruction->opcode();
  if (is_among(opcode, Opcode::Mul, Opcode::Mad)) return meet(1, 2) || meet(2, 1) ? kIrregular : 0;
  if (is_among(opcode, Opcode::Shl, Opcode::Shr, Opcode::And, Opcode::Rem))
    return meet(1, 2) ? kIrregular : 0;
  // A choice that threads make one by one is most often a clamp at the edge.
  const bool chooses = opcode == Opcode::Selp && (meet(1, 3) || meet(2, 3)) && !has(3, kThreadId);
  return chooses ? kIrregular : 0;
}

void Uniformity::follow(const exec::Routine& routine, const exec::Op& op) {
  const ptx::Instruction& instruction = *op.instruction;
  Sources result = result_of(op.routine, instruction) | irregularity_of(op);
  if (op.flow == exec::Flow::Branch && uniformity_of(result) == Uniform::Nowhere)
    spread_divergence(routine, op);
  const Memories memories = memories_of(routine, instruction);
  if (instruction.effects().writes_memory() && (result & kAtomics) != 0)
    add(holding_atomics_, memories);
  // Whether a phase is over depends on time, and a wait ends up the same whatever the data.
  if ((memories & ~kMbarriers) != 0 || (memories == 0 && accesses_memory(instruction)))
    result |= kData;
  const bool is_global_atomic =
      instruction.kind() == Class::Atomic && instruction.space() != Space::Shared;
  if (is_global_atomic || (memories & holding_atomics_) != 0) result |= kAtomics;
  instruction.for_each_written([&](ptx::RegisterId id) { add(sources_[op.routine][id], result); });
}

/// A register that only some lanes assign differs among them once they have met again.
void Uniformity::spread_divergence(const exec::Routine& routine, const exec::Op& branch) {
  if (is_divergent_[branch.routine][branch.position]) return;
  is_divergent_[branch.routine][branch.position] = true;
  const uint32_t target = branch.instruction->operands[0].index;
  const uint32_t end = std::min(target, branch.position + kLongestArm);
  for (uint32_t position = branch.position; position < end; ++position) {
    routine.code.body[position].for_each_written([&](ptx::RegisterId id) {
      if (definitions_[branch.routine][id] > 1 && routine.liveness.ranges[id].last >= target)
        add(sources_[branch.routine][id], kOtherOfLane);
    });
  }
}

}  // namespace warpglass::lower
