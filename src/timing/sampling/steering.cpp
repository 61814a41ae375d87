#include "timing/sampling/steering.h"

#include <algorithm>
#include <utility>

#include "lower/uniformity.h"

namespace warpglass::timing {
namespace {

using Kind = ptx::Operand::Kind;
using namespace lower;

/// A compiler predicates so few instructions, and they then take the same time either way.
constexpr uint32_t kShortArm = 8;

/// Whether it changes the memories through which it may feed another instruction.
bool writes_memory(const ptx::Instruction& instruction) {
  return instruction.effects().writes_memory() || instruction.kind() == ptx::Class::Mbarrier;
}

void for_each_register(const ptx::Operand& operand, const auto& visit) {
  if (operand.is(Kind::Register)) visit(operand.index);
  for (const ptx::Operand& element : operand.elements) for_each_register(element, visit);
}

/// Visits the registers that say where an access goes, and for which lanes.
void for_each_placing(const ptx::Instruction& instruction, const auto& visit) {
  if (instruction.is_guarded()) visit(instruction.guard);
  if (instruction.kind() == ptx::Class::Copy) return instruction.for_each_read(visit);
  for (const ptx::Operand& operand : instruction.operands) {
    if (operand.is(Kind::Address)) for_each_register(operand, visit);
  }
}

class Analysis {
 public:
  Analysis(const exec::Kernel& kernel, Steering& steering)
      : kernel_(kernel), uniformity_(Uniformity::of(kernel)), steering_(steering) {
    for (const exec::Routine& routine : kernel.routines()) {
      steering.roles.emplace_back(routine.ops.size());
      is_needed_.emplace_back(routine.code.registers.size());
      // What is passed in registers is not followed.
      for (const auto* list : {&routine.code.parameters, &routine.code.results}) {
        for (const ptx::Operand& operand : *list) {
          if (operand.is(Kind::Register)) is_needed_.back()[operand.index] = true;
        }
      }
    }
  }

  void run() {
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
                       [&](ptx::RegisterId id) { sources |= uniformity_.sources(op.routine, id); });
      role.is_watched = (sources & (kData | kIrregular)) != 0;
      if (role.is_watched) for_each_placing(instruction, need);
      steering_.follows_data |= (sources & kData) != 0;
    }
    const bool is_in_loop =
        routine.graph.blocks[routine.graph.block_of[op.position]].loop != ptx::kNone;
    const ptx::Effects& effects = instruction.effects();
    steering_.retries_atomics |= effects.update == ptx::Update::CompareAndSwap &&
                                 instruction.space() != ptx::Space::Shared && is_in_loop;

    // Of the library's calls, none may be made twice.
    if (role.is_needed || (effects.kind == ptx::Class::Call && op.flow != exec::Flow::Call)) return;
    const Memories memories = memories_of(routine, instruction);
    const bool steers =
        (instruction.ends_block() || op.flow == exec::Flow::Call) && !chooses_little(routine, op);
    const bool is_barrier = is_among(effects.kind, ptx::Class::WarpBarrier,
                                     ptx::Class::BlockBarrier, ptx::Class::ClusterBarrier);
    role.is_needed = steers || (is_barrier && (needed_ & (kSharedMemory | kMbarriers)) != 0) ||
                     (writes_memory(instruction) && (memories & needed_) != 0) ||
                     (effects.arithmetic.writes_carry && needs_carry_);
    instruction.for_each_written(
        [&](ptx::RegisterId id) { role.is_needed |= is_needed_[op.routine][id] != 0; });
    if (!role.is_needed) return;

    changed_ = true;
    instruction.for_each_read(need);
    if (instruction.has_destination() && op.flow != exec::Flow::Call) needed_ |= memories;
    needs_carry_ |= effects.arithmetic.reads_carry;
    if (!steers) return;
    const Sources read = uniformity_.read_by(op.routine, instruction);
    steering_.follows_data |= (read & kData) != 0;
    role.is_uneven = (read & (kData | kBlockId)) != 0;
    steering_.has_uneven_loops |= is_in_loop && role.is_uneven;
    if ((read & kAtomics) == 0) return;
    steering_.follows_atomics = true;
    steering_.loops_follow_atomics |= decides_on_loop(routine, op);
  }

  const exec::Kernel& kernel_;
  const Uniformity& uniformity_;
  Steering& steering_;
  std::vector<std::vector<uint8_t>> is_needed_;  ///< For each register of each routine.
  Memories needed_ = 0;
  bool needs_carry_ = false;
  bool changed_ = false;
};

}  // namespace

bool is_slow(const ptx::Instruction& instruction) {
  return instruction.effects().arithmetic.is_slow ||
         (instruction.type() == ptx::Type::F64 && instruction.opcode() != ptx::Opcode::Mov);
}

Steering::Steering(const exec::Kernel& kernel) { Analysis(kernel, *this).run(); }

}  // namespace warpglass::timing
