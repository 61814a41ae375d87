#include "exec/kernel.h"

#include <algorithm>
#include <set>

#include "exec/address_map.h"
#include "exec/catch_up.h"
#include "exec/loaded_module.h"
#include "exec/movement/movement.h"
#include "ptx/prepare.h"
#include "support/error.h"
#include "support/text.h"

namespace warpglass::exec {
namespace {

using Kind = ptx::Operand::Kind;
using ptx::Opcode;

template <class Visit>
void for_each_operand(const std::vector<ptx::Operand>& operands, const Visit& visit) {
  for (const ptx::Operand& operand : operands) {
    visit(operand);
    for_each_operand(operand.elements, visit);
  }
}

/// Any of these may be what an indirect call reaches, even if another kernel took the address.
std::set<ptx::FunctionId> functions_with_address_taken(const ptx::Module& program) {
  std::set<ptx::FunctionId> taken;
  const auto note = [&](const ptx::Operand& operand) {
    if (operand.is(Kind::Function)) taken.insert(operand.index);
  };
  for (const ptx::Variable& variable : program.variables) {
    for (const ptx::Relocation& relocation : variable.relocations) note(relocation.target);
  }
  for (const ptx::Function& function : program.functions) {
    for (const ptx::Instruction& instruction : function.body) {
      if (instruction.opcode() != Opcode::Call) for_each_operand(instruction.operands, note);
    }
  }
  return taken;
}

/// Whether a loop around this instruction may be waiting for another thread.
bool may_wait(const Routine& routine, uint32_t position) {
  const ptx::Instruction& instruction = routine.code.body[position];
  if (is_among(instruction.kind(), ptx::Class::Sleep, ptx::Class::Fence)) return true;
  bool result_is_used = false;
  if (instruction.effects().polls()) {
    instruction.for_each_written([&](ptx::RegisterId id) {
      const ptx::Liveness::Range& range = routine.liveness.ranges[id];
      result_is_used |= range.first != range.last;
    });
  }
  return result_is_used;
}

bool may_wait(const Routine& routine) {
  for (uint32_t position = 0; position < routine.code.body.size(); ++position) {
    if (may_wait(routine, position)) return true;
  }
  return false;
}

void price_loops(Routine& routine, bool callees_may_wait) {
  uint32_t after_last_wait = 0;
  for (Op& op : routine.ops) {
    if (may_wait(routine, op.position) || (callees_may_wait && op.flow == Flow::Call)) {
      after_last_wait = op.position + 1;
    }
    if (op.flow == Flow::IndexedBranch) op.loop_cost = 1;
    if (op.flow != Flow::Branch || op.offset > 0) continue;
    const bool waits = after_last_wait > op.position + op.offset;
    op.loop_cost =
        waits ? kWaitingLoopCost : std::min<int64_t>(1 - op.offset, kWaitingLoopCost - 1);
  }
}

/// There are no atomics on single bytes and few on two, so libraries use the word around them.
void find_widened_atomics(Routine& routine) {
  const auto is_narrow = [](const ptx::Instruction& instruction) {
    return ptx::bits_of(instruction.type()) <= 32 && instruction.mnemonic->vector_size == 1 &&
           !ptx::is_float(instruction.type());
  };
  const bool swaps = std::ranges::any_of(routine.code.body, [&](const ptx::Instruction& each) {
    return each.effects().update == ptx::Update::CompareAndSwap && is_narrow(each);
  });
  for (Op& op : routine.ops) {
    const ptx::Instruction& each = *op.instruction;
    const ptx::Effects& effects = each.effects();
    const bool masks = ptx::family_of(each.opcode()) == ptx::Family::Atomic &&
                       is_among(effects.update, ptx::Update::CompareAndSwap, ptx::Update::Bitwise);
    const bool loads = each.opcode() == Opcode::Ld &&
                       (swaps || is_among(effects.order, ptx::Order::Relaxed, ptx::Order::Acquire));
    op.may_be_widened = (masks || loads) && is_narrow(each);
  }
}

void refuse_when_reached(Warp& /*warp*/, const Op& op, LaneMask /*lanes*/) {
  throw Unsupported(op.details_as<std::string>());
}

}  // namespace

Kernel::Kernel(const LoadedModule& module, ptx::FunctionId entry)
    : Kernel(module, entry, ptx::prepare(module.program(), module.program().functions[entry])) {}

Kernel::Kernel(const Kernel& original, ptx::Function equivalent)
    : Kernel(original.module_, original.routines_.front().function, std::move(equivalent)) {
  original_ = &original;
}

Kernel::Kernel(const LoadedModule& module, ptx::FunctionId entry, ptx::Function prepared)
    : module_(module) {
  routine_by_function_[entry] = &routines_.emplace_back(entry, std::move(prepared));
  const size_t certain_routines = collect_callees();
  for (const ptx::Operand& parameter : this->entry().parameters) {
    const ptx::Variable& variable = program().variables[parameter.index];
    parameters_.push_back({variable.offset, static_cast<uint32_t>(variable.bytes)});
  }
  lay_out_shared_memory();
  const auto waits = [](const Routine& routine) { return exec::may_wait(routine); };
  const bool callees_may_wait = std::any_of(routines_.begin() + 1, routines_.end(), waits);
  for (size_t index = 0; index < routines_.size(); ++index) {
    decode(index, index < certain_routines);
    price_loops(routines_[index], callees_may_wait);
    for (const Op& op : routines_[index].ops) has_waiting_loop_ |= op.loop_cost == kWaitingLoopCost;
    find_widened_atomics(routines_[index]);
  }
  if (refusal_.empty()) place_catch_ups(routines_, *this);
}

Kernel::Kernel(const Kernel& original, const std::function<void(std::deque<Routine>&)>& edit)
    : Kernel(original.module_, original.routines_.front().function) {
  edit(routines_);
}

const ptx::Module& Kernel::program() const { return module_.program(); }

/// Returns how many are reached by direct calls; those come first.
size_t Kernel::collect_callees() {
  const auto add = [&](ptx::FunctionId id) {
    const ptx::Function& function = program().functions[id];
    if (!function.is_defined || function.is_kernel || routine_by_function_.contains(id)) return;
    routine_by_function_[id] = &routines_.emplace_back(id, ptx::prepare(program(), function));
  };
  bool calls_indirectly = false;
  size_t visited = 0;
  const auto add_callees = [&] {
    for (; visited < routines_.size(); ++visited) {
      for (const ptx::Instruction& instruction : routines_[visited].code.body) {
        if (instruction.opcode() != Opcode::Call) continue;
        const ptx::Operand& target = instruction.operands[1];
        if (target.is(Kind::Function)) add(target.index);
        calls_indirectly |= !target.is(Kind::Function);
      }
    }
  };
  add_callees();
  const size_t certain = routines_.size();
  if (calls_indirectly) {
    for (const ptx::FunctionId id : functions_with_address_taken(program())) add(id);
    add_callees();
  }
  return certain;
}

void Kernel::lay_out_shared_memory() {
  std::set<ptx::VariableId> used;
  for (const Routine& routine : routines_) {
    for (const ptx::Instruction& instruction : routine.code.body) {
      for_each_operand(instruction.operands, [&](const ptx::Operand& operand) {
        if (operand.is(Kind::Variable) &&
            program().variables[operand.index].space == ptx::Space::Shared) {
          used.insert(operand.index);
        }
        using enum ptx::Special;
        uses_reserved_shared_ |=
            operand.is(Kind::Special) &&
            is_among(static_cast<ptx::Special>(operand.index), ReservedSmemOffsetBegin,
                     ReservedSmemOffsetEnd, ReservedSmemOffsetCap, ReservedSmemOffset);
      });
    }
  }
  uint64_t end = kReservedSharedBytes;
  uint64_t dynamic_alignment = 16;
  for (const ptx::VariableId id : used) {
    const ptx::Variable& variable = program().variables[id];
    SharedVariable& placed = shared_variables_.emplace_back(SharedVariable{id});
    if (!variable.is_defined) {
      dynamic_alignment = std::max<uint64_t>(dynamic_alignment, variable.alignment);
      continue;
    }
    end = round_up(end, variable.alignment);
    placed.address = end;
    placed.bytes = variable.bytes;
    end += variable.bytes;
  }
  static_shared_ = Bytes(end - kReservedSharedBytes);
  dynamic_shared_address_ = round_up(end, dynamic_alignment);
  for (SharedVariable& placed : shared_variables_) {
    if (placed.address == 0) placed.address = dynamic_shared_address_;
  }
}

void Kernel::decode(size_t index, bool is_certain_to_be_linked) {
  Routine& routine = routines_[index];
  routine.ops.resize(routine.code.body.size());
  for (uint32_t position = 0; position < routine.ops.size(); ++position) {
    const ptx::Instruction& instruction = routine.code.body[position];
    Op& op = routine.ops[position];
    op.instruction = &instruction;
    op.routine = index;
    op.position = position;
    if (instruction.is_guarded()) {
      op.guard = routine.slots[instruction.guard].offset();
      op.guard_flip = instruction.guard_negated ? kAllLanes : 0;
    }
    try {
      Decoder decoder(*this, routine, op);
      op.handler = movement::decode(decoder);
      decoder.finish();
      op.is_arithmetic = op.flow == Flow::Next && instruction.kind() == ptx::Class::Compute &&
                         !instruction.reads_clock();
    } catch (const Unsupported& refusal) {
      if (is_certain_to_be_linked && refusal_.empty()) refusal_ = refusal.what();
      op.flow = Flow::Next;
      op.handler = refuse_when_reached;
      op.details = std::make_shared<const std::string>(refusal.what());
    }
  }
}

const Routine* Kernel::routine_of(ptx::FunctionId function) const {
  const auto found = routine_by_function_.find(function);
  return found == routine_by_function_.end() ? nullptr : found->second;
}

Bytes Kernel::local_bytes() const {
  Bytes total;
  for (const Routine& routine : routines_) total += Bytes(routine.code.local_bytes);
  return total;
}

uint64_t Kernel::address_of(ptx::VariableId id) const {
  const ptx::Variable& variable = program().variables[id];
  switch (variable.space) {
    case ptx::Space::Shared:
      return std::ranges::lower_bound(shared_variables_, id, {}, &SharedVariable::variable)
          ->address;
    case ptx::Space::Global:
    case ptx::Space::Const:
      if (const AllocationRef storage = module_.storage_of(id)) return storage->address;
      fail<Unsupported>("kernel {} uses variable {}, which is declared but never defined",
                        plain_function_name(name()), demangle(variable.name));
    default: return variable.offset;
  }
}

void Kernel::require_supported() const {
  if (!refusal_.empty()) throw Unsupported(refusal_);
}

}  // namespace warpglass::exec
