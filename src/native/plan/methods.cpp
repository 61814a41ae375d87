// Chooses how each instruction is carried out.

#include <algorithm>

#include "exec/address_map.h"
#include "exec/barrier.h"
#include "exec/movement/atomics.h"
#include "exec/movement/load_store.h"
#include "exec/movement/movement.h"
#include "exec/movement/special_registers.h"
#include "native/plan/plan.h"

namespace warpglass::native {
namespace {

using Kind = ptx::Operand::Kind;
using ptx::Opcode;
using ptx::Space;
using ptx::Special;

bool is_function_of_one_lane(const ptx::Instruction& instruction) {
  const ptx::Arithmetic& arithmetic = instruction.effects().arithmetic;
  const bool mixes_precisions =
      is_single_arithmetic(instruction) && instruction.type(1) != ptx::Type::None;
  // A video instruction's operands have selectors, which native code does not read.
  const bool has_selectors = is_among(ptx::family_of(instruction.opcode()),
                                      ptx::Family::ScalarVideo, ptx::Family::PackedVideo);
  const bool compares_three =
      is_among(instruction.opcode(), Opcode::Min, Opcode::Max) && instruction.operands.size() == 4;
  return instruction.kind() == ptx::Class::Compute && !arithmetic.reads_carry &&
         !arithmetic.writes_carry && !mixes_precisions && !has_selectors && !compares_three &&
         instruction.type() != ptx::Type::F32x2;
}

/// nvcc builds a shuffle's control word and member mask in registers.
std::optional<uint64_t> fold(const ptx::Instruction& instruction,
                             const std::vector<Register>& registers, exec::Dim3 block) {
  const ptx::Type type = instruction.type();
  if (instruction.is_guarded() || ptx::is_float(type) || ptx::bits_of(type) != 32 ||
      type == ptx::Type::U16x2 || type == ptx::Type::S16x2 ||
      !instruction.mnemonic->modifiers.empty() || !instruction.operands[0].is(Kind::Register)) {
    return std::nullopt;
  }
  std::vector<uint32_t> values;
  for (const ptx::Operand& operand : std::span(instruction.operands).subspan(1)) {
    if (operand.is(Kind::Integer)) {
      values.push_back(operand.value);
    } else if (operand.is(Kind::Register) && registers[operand.index].constant) {
      values.push_back(*registers[operand.index].constant);
    } else if (operand.is(Kind::Special) && static_cast<Special>(operand.index) == Special::Ntid &&
               operand.value < 3) {
      values.push_back(block[operand.value]);
    } else {
      return std::nullopt;
    }
  }
  switch (instruction.opcode()) {
    case Opcode::Mov: return values[0];
    case Opcode::Add: return values[0] + values[1];
    case Opcode::Sub: return values[0] - values[1];
    case Opcode::Or: return values[0] | values[1];
    case Opcode::Shl: return values[1] < 32 ? values[0] << values[1] : 0;
    default: return std::nullopt;
  }
}

class MethodChooser {
 public:
  MethodChooser(const exec::Kernel& kernel, Plan& plan) : kernel_(kernel), plan_(plan) {}

  Step choose(const exec::Op& op) {
    step_ = {.is_collective = op.flow == exec::Flow::Collective,
             .closes_waiting_loop = op.loop_cost == exec::kWaitingLoopCost,
             .catch_up_rank = plan_.warp_count() > 1 ? op.catch_up_rank : uint8_t{0},
             .site = op.site};
    step_.method = method_of(op, *op.instruction);
    return step_;
  }

 private:
  Method method_of(const exec::Op& op, const ptx::Instruction& instruction) {
    switch (op.flow) {
      case exec::Flow::Next: break;
      case exec::Flow::Branch: return Method::Branch;
      case exec::Flow::Return:
      case exec::Flow::Exit: return Method::Exit;
      case exec::Flow::Barrier: return is_plain_barrier(op) ? Method::Barrier : Method::HandOver;
      case exec::Flow::Collective:
        return instruction.is_guarded() ? Method::HandOver : method_of_collective(op);
      default: return Method::HandOver;
    }
    if (op.handler == exec::movement::do_nothing) return Method::Nothing;
    const ptx::Effects& effects = instruction.effects();
    if (uses_wide_register(instruction) || effects.is_bulk || effects.addresses.mbarrier)
      return Method::Interpret;
    switch (instruction.opcode()) {
      case Opcode::Trap:
      case Opcode::Alloca:
      case Opcode::Stackrestore: return Method::HandOver;
      case Opcode::Ld:
      case Opcode::Ldu: return method_of_transfer(op, Method::Load, instruction.operands[1]);
      case Opcode::St: return method_of_transfer(op, Method::Store, instruction.operands[0]);
      case Opcode::Atom:
      case Opcode::Red: return method_of_atomic(op);
      case Opcode::Activemask: return Method::Vote;
      case Opcode::Mov:
      case Opcode::Cvta: return method_of_move(op, instruction.operands[1]);
      default: return is_function_of_one_lane(instruction) ? Method::Compute : Method::Interpret;
    }
  }

  bool uses_wide_register(const ptx::Instruction& instruction) const {
    bool found = false;
    const auto look = [&](ptx::RegisterId id) { found |= plan_.registers[id].stays_in_frame(); };
    instruction.for_each_read(look);
    instruction.for_each_written(look);
    return found;
  }

  bool is_plain_barrier(const exec::Op& op) const {
    const ptx::Instruction& instruction = *op.instruction;
    const auto& details = op.details_as<exec::BarrierDetails>();
    const auto& operands = instruction.operands;
    if (instruction.is_guarded() || details.kind == exec::BarrierDetails::Kind::Arrive)
      return false;
    if (!details.reduces()) return operands.size() == 1 && plan_.constant_of(operands[0]) == 0;
    return operands.size() == 3 && operands[0].is(Kind::Register) &&
           plan_.constant_of(operands[1]) == 0 && operands[2].is(Kind::Register);
  }

  Method method_of_collective(const exec::Op& op) const {
    const ptx::Instruction& instruction = *op.instruction;
    const auto& operands = instruction.operands;
    if (op.handler == exec::movement::do_nothing) return Method::Nothing;
    if (instruction.opcode() == Opcode::Shfl && plan_.constant_of(operands[3]))
      return Method::Shuffle;
    const bool is_vote_of_all =
        instruction.opcode() == Opcode::Vote &&
        static_cast<uint32_t>(plan_.constant_of(operands.back()).value_or(0)) == exec::kAllLanes;
    return is_vote_of_all ? Method::Vote : Method::Interpret;
  }

  uint32_t add_launch_constant(const ptx::Operand& operand) {
    plan_.launch_constants.push_back(operand);
    return plan_.launch_constants.size() - 1;
  }

  Immediate address_of(const ptx::Operand& variable) {
    const Space home = kernel_.program().variables[variable.index].space;
    if (exec::window_of(home) != 0) return {kernel_.address_of(variable.index)};
    return {0, add_launch_constant(variable)};
  }

  void note_address(const exec::AddressOperand& decoded, const ptx::Operand& address) {
    step_.space = decoded.space;
    if (address.elements[0].is(Kind::Variable)) step_.immediate = address_of(address.elements[0]);
  }

  Method method_of_transfer(const exec::Op& op, Method method, const ptx::Operand& address) {
    const auto& transfer = op.details_as<exec::movement::Transfer>();
    if (transfer.is_ordered || transfer.element_bytes > sizeof(uint64_t)) return Method::Interpret;
    if (method == Method::Store && transfer.address.space == Space::Param) return Method::Interpret;
    note_address(transfer.address, address);
    return method;
  }

  Method method_of_atomic(const exec::Op& op) {
    const auto& atomic = op.details_as<exec::movement::Atomic>();
    const bool is_on_words = atomic.operands.size() == 1 && !ptx::is_half(op.instruction->type()) &&
                             is_among(atomic.element_bytes, 4U, 8U);
    const Space space = atomic.address.space;
    if (!is_on_words || (space != Space::Shared && exec::window_of(space) != 0))
      return Method::Interpret;
    note_address(atomic.address, op.instruction->operands[atomic.results.size()]);
    return Method::Atomic;
  }

  Method method_of_move(const exec::Op& op, const ptx::Operand& source) {
    if (source.is(Kind::Variable) || source.is(Kind::Function)) {
      // The decoder has added the window and the operand's own offset.
      step_.immediate = source.is(Kind::Variable) ? address_of(source) : Immediate{};
      step_.immediate.value =
          op.offset - (step_.immediate.launch_constant ? kernel_.address_of(source.index) : 0);
      return Method::Symbol;
    }
    if (!source.is(Kind::Special)) return Method::Compute;
    if (op.widths[0] != exec::Width::Bits32) return Method::Interpret;
    const auto special = static_cast<Special>(source.index);
    if (exec::movement::value_for_lane(special, 0) || special == Special::Warpid)
      return Method::Special;
    if (special == Special::Tid || special == Special::Ctaid)
      return source.value < 3 ? Method::Special : Method::Interpret;
    if (special == Special::Ntid && source.value < 3) {
      step_.immediate.value = plan_.block[source.value];
      return Method::Symbol;
    }
    if (!exec::movement::value_for_launch({.kernel = &kernel_}, special, source.value))
      return Method::Interpret;
    step_.immediate.launch_constant = add_launch_constant(source);
    return Method::Symbol;
  }

  const exec::Kernel& kernel_;
  Plan& plan_;
  Step step_;
};

}  // namespace

std::vector<Register> describe_registers(const exec::Routine& routine, exec::Dim3 block) {
  std::vector<Register> registers(routine.slots.size());
  std::vector<unsigned> writes(registers.size());
  for (ptx::RegisterId id = 0; id < registers.size(); ++id) {
    registers[id].width = exec::width_of(routine.code.registers[id]);
    registers[id].slot = routine.slots[id].offset();
    registers[id].range = routine.liveness.ranges[id];
  }
  for (const ptx::Instruction& instruction : routine.code.body) {
    instruction.for_each_written([&](ptx::RegisterId id) { ++writes[id]; });
    instruction.for_each_read([&](ptx::RegisterId id) { registers[id].is_read = true; });
  }
  for (const ptx::Instruction& instruction : routine.code.body) {
    instruction.for_each_written([&](ptx::RegisterId id) {
      if (writes[id] == 1) registers[id].constant = fold(instruction, registers, block);
    });
  }
  return registers;
}

std::vector<Step> choose_methods(const exec::Kernel& kernel, Plan& plan) {
  MethodChooser chooser(kernel, plan);
  std::vector<Step> steps;
  for (const exec::Op& op : kernel.routines().front().ops) steps.push_back(chooser.choose(op));
  return steps;
}

}  // namespace warpglass::native
