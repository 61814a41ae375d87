#include "timing/sampling/steering.h"

#include <algorithm>
#include <utility>

namespace warpglass::timing {
namespace {

using Kind = ptx::Operand::Kind;
using ptx::Opcode;
using ptx::Space;

/// A compiler predicates so few instructions, and they then take the same time either way.
constexpr uint32_t kShortArm = 8;

/// Where a value may come from.
using Sources = uint8_t;
constexpr Sources kData = 1;
constexpr Sources kAtomics = 2;
constexpr Sources kThread = 4;
constexpr Sources kBlock = 8;
/// How it steps from thread to thread depends on the block.
constexpr Sources kIrregular = 16;

/// The memories of a block, through which one of its instructions may feed another.
using Memories = uint8_t;
constexpr Memories kShared = 1;
constexpr Memories kStack = 2;

bool is_kernel_parameter(const exec::Routine& routine, const ptx::Instruction& instruction) {
  if (instruction.opcode() != Opcode::Ld || instruction.mnemonic->space != Space::Param)
    return false;
  const ptx::Operand& base = instruction.operands[1].elements[0];
  return routine.code.is_kernel &&
         (!base.is(Kind::Variable) ||
          std::ranges::count(routine.code.parameters, base.index, &ptx::Operand::index) != 0);
}

Memories memories_of(const exec::Routine& routine, const ptx::Instruction& instruction) {
  const Opcode opcode = instruction.opcode();
  if (opcode == Opcode::Call) return kStack;
  if (opcode == Opcode::Cp || opcode == Opcode::Mbarrier) return kShared;
  const bool is_transfer = opcode == Opcode::Ld || opcode == Opcode::St;
  if ((!is_transfer && !accesses_memory(instruction)) || is_kernel_parameter(routine, instruction))
    return 0;
  switch (instruction.mnemonic->space) {
    case Space::Shared: return kShared;
    case Space::Generic: return kShared | kStack;
    case Space::Global:
    case Space::Const: return 0;
    default: return kStack;
  }
}

bool is_global_atomic(const ptx::Instruction& instruction) {
  return instruction.opcode() == Opcode::Atom && instruction.mnemonic->space != Space::Shared;
}

bool writes_memory(const ptx::Instruction& instruction) {
  return !instruction.has_destination() || instruction.opcode() == Opcode::Atom ||
         instruction.opcode() == Opcode::Mbarrier;
}

void for_each_register(const ptx::Operand& operand, const auto& visit) {
  if (operand.is(Kind::Register)) visit(operand.index);
  for (const ptx::Operand& element : operand.elements) for_each_register(element, visit);
}

/// Visits the registers that say where an access goes, and for which lanes.
void for_each_placing(const ptx::Instruction& instruction, const auto& visit) {
  if (instruction.is_guarded()) visit(instruction.guard);
  if (instruction.opcode() == Opcode::Cp) return instruction.for_each_read(visit);
  for (const ptx::Operand& operand : instruction.operands) {
    if (operand.is(Kind::Address)) for_each_register(operand, visit);
  }
}

class Analysis {
 public:
  Analysis(const exec::Kernel& kernel, Steering& steering) : kernel_(kernel), steering_(steering) {
    for (const exec::Routine& routine : kernel.routines()) {
      steering.roles.emplace_back(routine.ops.size());
      sources_.emplace_back(routine.code.registers.size());
      is_needed_.emplace_back(routine.code.registers.size());
      // What is passed in registers is not followed.
      for (const auto* list : {&routine.code.parameters, &routine.code.results}) {
        for (const ptx::Operand& operand : *list) {
          if (!operand.is(Kind::Register)) continue;
          sources_.back()[operand.index] = kData;
          is_needed_.back()[operand.index] = true;
        }
      }
    }
  }

  void run() {
    do {
      changed_ = false;
      for (const exec::Routine& routine : kernel_.routines()) {
        for (const exec::Op& op : routine.ops) follow_sources(routine, op);
      }
    } while (changed_);
    do {
      changed_ = false;
      for (const exec::Routine& routine : kernel_.routines()) {
        for (size_t position = routine.ops.size(); position-- > 0;)
          follow_needs(routine, routine.ops[position]);
      }
    } while (changed_);
  }

 private:
  void add(uint8_t& set, uint8_t more) {
    changed_ |= (more & ~set) != 0;
    set |= more;
  }

  Sources read_by(const exec::Op& op) const {
    Sources sources = 0;
    op.instruction->for_each_read([&](ptx::RegisterId id) { sources |= sources_[op.routine][id]; });
    return sources;
  }

  Sources sources_of(const exec::Op& op, size_t index) const {
    const ptx::Operand& operand = op.instruction->operands[index];
    if (operand.is(Kind::Register)) return sources_[op.routine][operand.index];
    if (!operand.is(Kind::Special)) return 0;
    const auto special = static_cast<ptx::Special>(operand.index);
    if (special == ptx::Special::Tid || special == ptx::Special::Laneid) return kThread;
    return special == ptx::Special::Ctaid ? kBlock : 0;
  }

  /// What an instruction adds to the sources of its operands.
  Sources arising_in(const exec::Op& op) const {
    const auto meet = [&](size_t thread, size_t block) {
      return (sources_of(op, thread) & kThread) != 0 && (sources_of(op, block) & kBlock) != 0;
    };
    switch (op.instruction->opcode()) {
      case Opcode::Mov: return sources_of(op, 1);
      case Opcode::Mul:
      case Opcode::Mad: return meet(1, 2) || meet(2, 1) ? kIrregular : 0;
      case Opcode::Shl:
      case Opcode::Shr:
      case Opcode::And:
      case Opcode::Rem: return meet(1, 2) ? kIrregular : 0;
      // A choice that threads make one by one is most often a clamp at the edge.
      case Opcode::Selp:
        return (meet(1, 3) || meet(2, 3)) && (sources_of(op, 3) & kThread) == 0 ? kIrregular : 0;
      default: return 0;
    }
  }

  void follow_sources(const exec::Routine& routine, const exec::Op& op) {
    const ptx::Instruction& instruction = *op.instruction;
    Sources sources = read_by(op) | arising_in(op);
    const Memories memories = memories_of(routine, instruction);
    if (writes_memory(instruction) && (sources & kAtomics) != 0) add(holding_atomics_, memories);
    if (memories != 0 || accesses_memory(instruction)) sources |= kData;
    if (is_global_atomic(instruction) || (memories & holding_atomics_) != 0) sources |= kAtomics;
    instruction.for_each_written(
        [&](ptx::RegisterId id) { add(sources_[op.routine][id], sources); });
  }

  /// Whether a branch only chooses among a few instructions that nothing needs.
  bool chooses_little(const exec::Routine& routine, const exec::Op& branch) const {
    if (branch.flow != exec::Flow::Branch || !branch.instruction->is_guarded()) return false;
    int64_t end = branch.position + 1;
    for (uint32_t position = branch.position; position < end; ++position) {
      const exec::Op& op = routine.ops[position];
      if (op.flow == exec::Flow::Branch && op.offset > 0) {
        end = std::max(end, position + op.offset);
      } else if (steering_.roles[op.routine][position].is_needed || op.flow != exec::Flow::Next ||
                 accesses_memory(*op.instruction) || is_slow(*op.instruction)) {
        return false;
      }
      if (end - branch.position > kShortArm + 1) return false;
    }
    return true;
  }

  static bool decides_on_loop(const exec::Routine& routine, const exec::Op& op) {
    if (op.flow != exec::Flow::Branch) return true;
    const auto skipped =
        std::span(routine.ops).subspan(op.position, std::max<int64_t>(op.offset, 1));
    return std::ranges::any_of(skipped, [](const exec::Op& each) {
      return each.flow == exec::Flow::Call || (each.flow == exec::Flow::Branch && each.offset <= 0);
    });
  }

  void follow_needs(const exec::Routine& routine, const exec::Op& op) {
    const ptx::Instruction& instruction = *op.instruction;
    Steering::Role& role = steering_.roles[op.routine][op.position];
    const auto need = [&](ptx::RegisterId id) { add(is_needed_[op.routine][id], true); };
    if (accesses_memory(instruction)) {
      Sources sources = 0;
      for_each_placing(instruction,
                       [&](ptx::RegisterId id) { sources |= sources_[op.routine][id]; });
      role.is_watched = (sources & (kData | kIrregular)) != 0;
      if (role.is_watched) for_each_placing(instruction, need);
      steering_.follows_data |= (sources & kData) != 0;
    }
    const bool is_in_loop =
        routine.graph.blocks[routine.graph.block_of[op.position]].loop != ptx::kNone;
    steering_.retries_atomics |=
        is_global_atomic(instruction) && instruction.has("cas") && is_in_loop;

    // Of the library's calls, none may be made twice.
    if (role.is_needed || (instruction.opcode() == Opcode::Call && op.flow != exec::Flow::Call))
      return;
    const Memories memories = memories_of(routine, instruction);
    const bool steers =
        (instruction.ends_block() || op.flow == exec::Flow::Call) && !chooses_little(routine, op);
    role.is_needed = steers || (op.flow == exec::Flow::Barrier && (needed_ & kShared) != 0) ||
                     (instruction.opcode() == Opcode::Bar && (needed_ & kShared) != 0) ||
                     (writes_memory(instruction) && (memories & needed_) != 0) ||
                     (instruction.has("cc") && needs_carry_);
    instruction.for_each_written(
        [&](ptx::RegisterId id) { role.is_needed |= is_needed_[op.routine][id] != 0; });
    if (!role.is_needed) return;

    changed_ = true;
    instruction.for_each_read(need);
    if (instruction.has_destination() && op.flow != exec::Flow::Call) needed_ |= memories;
    const Opcode opcode = instruction.opcode();
    needs_carry_ |= opcode == Opcode::Addc || opcode == Opcode::Subc || opcode == Opcode::Madc;
    if (!steers) return;
    steering_.follows_data |= (read_by(op) & kData) != 0;
    steering_.has_uneven_loops |= is_in_loop && (read_by(op) & (kData | kBlock)) != 0;
    if ((read_by(op) & kAtomics) == 0) return;
    steering_.follows_atomics = true;
    steering_.loops_follow_atomics |= decides_on_loop(routine, op);
  }

  const exec::Kernel& kernel_;
  Steering& steering_;
  // For each register of each routine.
  std::vector<std::vector<Sources>> sources_;
  std::vector<std::vector<uint8_t>> is_needed_;
  Memories holding_atomics_ = 0;
  Memories needed_ = 0;
  bool needs_carry_ = false;
  bool changed_ = false;
};

}  // namespace

bool accesses_memory(const ptx::Instruction& instruction) {
  const auto is_address = [](const ptx::Operand& operand) { return operand.is(Kind::Address); };
  return instruction.mnemonic->space != Space::Param && instruction.opcode() != Opcode::Prefetch &&
         std::ranges::any_of(instruction.operands, is_address);
}

bool is_slow(const ptx::Instruction& instruction) {
  using enum Opcode;
  constexpr std::array kOpcodes = {Cos, Div, Ex2, Lg2, Mma, Rcp, Rem, Rsqrt, Sin, Sqrt, Tanh, Wmma};
  return std::ranges::count(kOpcodes, instruction.opcode()) != 0 ||
         (instruction.type() == ptx::Type::F64 && instruction.opcode() != Mov);
}

Steering::Steering(const exec::Kernel& kernel) { Analysis(kernel, *this).run(); }

}  // namespace warpglass::timing
