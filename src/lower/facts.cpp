#include "lower/facts.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace warpglass::lower {
namespace {

using ptx::Opcode;
using Kind = ptx::Operand::Kind;

constexpr unsigned kMostZeros = 63;
/// Bounds the search for values that a divergent branch makes differ, so that it stays linear.
constexpr uint32_t kLongestArm = 1000;

unsigned zeros_of(uint64_t value) {
  return std::min<unsigned>(std::countr_zero(value), kMostZeros);
}

Scope scope_of(ptx::Special special) {
  using enum ptx::Special;
  if (special == Ntid || special == Nctaid) return Scope::Launch;
  const bool by_lane =
      special == Tid || special == Laneid || (special >= LanemaskEq && special <= LanemaskGt);
  return by_lane ? Scope::Thread : Scope::Block;
}

/// The scope that an instruction's result has even if its operands are constants.
Scope least_scope(const ptx::Instruction& instruction) {
  switch (instruction.opcode()) {
    case Opcode::Ld:
    case Opcode::Ldu:
      switch (instruction.mnemonic->space) {
        case ptx::Space::Param:
        case ptx::Space::Const: return Scope::Launch;
        case ptx::Space::Global:
        case ptx::Space::Shared: return Scope::Block;
        default: return Scope::Thread;
      }
    case Opcode::Atom:
    case Opcode::Call:
    case Opcode::Shfl:
    case Opcode::Match:
    case Opcode::Elect:
    case Opcode::Ldmatrix:
    case Opcode::Mma:
    case Opcode::Wmma:
    case Opcode::Addc:
    case Opcode::Subc:
    case Opcode::Madc:
    case Opcode::Tex:
    case Opcode::Tld4:
    case Opcode::Suld: return Scope::Thread;
    default: return Scope::Launch;
  }
}

}  // namespace

const ptx::Operand* address_operand(const ptx::Instruction& instruction) {
  const auto found = std::ranges::find(instruction.operands, Kind::Address, &ptx::Operand::kind);
  return found == instruction.operands.end() ? nullptr : &*found;
}

bool is_induction_step(const ptx::Instruction& instruction, const Facts& facts) {
  if (instruction.opcode() != Opcode::Add || ptx::is_float(instruction.type())) return false;
  const std::vector<ptx::Operand>& operands = instruction.operands;
  return !instruction.is_guarded() && operands[1].is(Kind::Register) &&
         operands[0].index == operands[1].index && facts.constant(operands[2]).has_value();
}

Facts::Facts(const exec::Kernel& kernel, const exec::Routine& routine)
    : kernel_(kernel),
      routine_(routine),
      registers_(routine.code.registers.size()),
      is_divergent_branch_(routine.code.body.size()) {
  find_definitions();
  find_pointer_parameters();
  while (propagate()) {
  }
}

void Facts::find_definitions() {
  const std::vector<ptx::Instruction>& body = routine_.code.body;
  for (uint32_t position = 0; position < body.size(); ++position) {
    const bool votes = body[position].opcode() == Opcode::Vote;
    body[position].for_each_read([&](ptx::RegisterId id) {
      registers_[id].is_read = true;
      registers_[id].is_guard |= votes && routine_.code.registers[id] == ptx::Type::Pred;
    });
    if (body[position].is_guarded()) registers_[body[position].guard].is_guard = true;
    body[position].for_each_written([&](ptx::RegisterId id) {
      ++registers_[id].definitions;
      registers_[id].definition = position;
      const ptx::Mnemonic& mnemonic = *body[position].mnemonic;
      registers_[id].is_loaded = mnemonic.opcode == Opcode::Ld;
      registers_[id].is_unpacked = mnemonic.opcode == Opcode::Ld && mnemonic.vector_size > 1 &&
                                   ptx::bits_of(mnemonic.type(0)) < 32;
    });
  }
  for (RegisterFacts& facts : registers_) {
    if (facts.definitions != 0) continue;
    facts.scope = Scope::Thread;  // A function's parameter.
    facts.trailing_zeros = facts.starting_zeros = 0;
  }
  for (const ptx::Instruction& instruction : body) {
    if (instruction.opcode() != Opcode::Mov || instruction.is_guarded()) continue;
    const ptx::Operand& target = instruction.operands[0];
    if (target.is(Kind::Register) && registers_[target.index].definitions == 1) {
      registers_[target.index].constant = constant(instruction.operands[1]);
    }
  }
}

void Facts::find_pointer_parameters() {
  const std::vector<ptx::Instruction>& body = routine_.code.body;
  for (uint32_t position = 0; position < body.size(); ++position) {
    const ptx::Instruction& instruction = body[position];
    if (!instruction.has_destination() || !instruction.operands[0].is(Kind::Register)) continue;
    RegisterFacts& facts = registers_[instruction.operands[0].index];
    const ptx::Type type = instruction.type();
    if (facts.definitions != 1 || ptx::bits_of(type) != 64 || ptx::is_float(type)) continue;
    const ptx::Space space = instruction.mnemonic->space;
    if (instruction.opcode() == Opcode::Ld && space == ptx::Space::Param) {
      facts.parameter = position;
    } else if (instruction.opcode() == Opcode::Cvta && space == ptx::Space::Global &&
               instruction.operands[1].is(Kind::Register)) {
      facts.parameter = registers_[instruction.operands[1].index].parameter;
    }
  }
}

bool Facts::propagate() {
  bool changed = false;
  const std::vector<ptx::Instruction>& body = routine_.code.body;
  for (uint32_t position = 0; position < body.size(); ++position) {
    const ptx::Instruction& instruction = body[position];
    const Scope result = scope(instruction);
    if (instruction.opcode() == Opcode::Bra && result == Scope::Thread) {
      changed |= spread_divergence(position);
    }
    const bool names = instruction.opcode() != Opcode::Ld &&
                       std::ranges::any_of(instruction.operands, [&](const ptx::Operand& operand) {
                         return names_variable(operand);
                       });
    instruction.for_each_written([&](ptx::RegisterId id) {
      RegisterFacts& facts = registers_[id];
      changed |= names && !std::exchange(facts.names_variable, true);
      const unsigned zeros = trailing_zeros(instruction);
      changed |= result > facts.scope || zeros < facts.trailing_zeros;
      facts.scope = std::max(facts.scope, result);
      facts.trailing_zeros = std::min(facts.trailing_zeros, zeros);
      if (!is_induction_step(instruction, *this))
        facts.starting_zeros = std::min(facts.starting_zeros, zeros);
    });
  }
  return changed;
}

/// A register that only some lanes assign differs among them once they have met again.
bool Facts::spread_divergence(uint32_t branch) {
  if (is_divergent_branch_[branch]) return false;
  is_divergent_branch_[branch] = true;
  const std::vector<ptx::Instruction>& body = routine_.code.body;
  const uint32_t target = body[branch].operands[0].index;
  for (uint32_t position = branch; position < std::min(target, branch + kLongestArm); ++position) {
    body[position].for_each_written([&](ptx::RegisterId id) {
      if (registers_[id].definitions > 1 && routine_.liveness.ranges[id].last >= target) {
        registers_[id].scope = Scope::Thread;
      }
    });
  }
  return true;
}

std::optional<int64_t> Facts::constant(const ptx::Operand& operand) const {
  if (operand.is_literal()) return operand.value;
  return operand.is(Kind::Register) ? registers_[operand.index].constant : std::nullopt;
}

bool Facts::names_variable(const ptx::Operand& operand) const {
  if (operand.is(Kind::Address)) return names_variable(operand.elements.front());
  return operand.is(Kind::Register) ? registers_[operand.index].names_variable
                                    : operand.is(Kind::Variable);
}

Scope Facts::scope(const ptx::Operand& operand) const {
  if (operand.is(Kind::Register)) return registers_[operand.index].scope;
  if (operand.is(Kind::Special)) return scope_of(static_cast<ptx::Special>(operand.index));
  Scope narrowest = Scope::Launch;
  for (const ptx::Operand& element : operand.elements) {
    narrowest = std::max(narrowest, scope(element));
  }
  return narrowest;
}

Scope Facts::scope(const ptx::Instruction& instruction) const {
  Scope narrowest = least_scope(instruction);
  if (instruction.is_guarded()) {
    narrowest = std::max(narrowest, registers_[instruction.guard].scope);
  }
  for (size_t i = instruction.has_destination() ? 1 : 0; i < instruction.operands.size(); ++i) {
    narrowest = std::max(narrowest, scope(instruction.operands[i]));
  }
  return narrowest;
}

unsigned Facts::trailing_zeros(const ptx::Operand& operand) const {
  switch (operand.kind) {
    case Kind::Register: return registers_[operand.index].trailing_zeros;
    case Kind::Integer: return zeros_of(operand.value);
    case Kind::Variable:
      if (kernel_.program().variables[operand.index].space == ptx::Space::Global) return 0;
      if (kernel_.program().variables[operand.index].space == ptx::Space::Local) return 0;
      return zeros_of(kernel_.address_of(operand.index) + operand.value);
    default: return 0;
  }
}

unsigned Facts::trailing_zeros(const ptx::Instruction& instruction) const {
  const auto zeros = [&](size_t index) { return trailing_zeros(instruction.operands[index]); };
  if (ptx::is_float(instruction.type()) || instruction.has("hi")) return 0;
  switch (instruction.opcode()) {
    case Opcode::Mov:
    case Opcode::Cvt:
    case Opcode::Cvta: return zeros(1);
    case Opcode::Add:
    case Opcode::Sub:
    case Opcode::Or:
    case Opcode::Xor:
    case Opcode::Selp: return std::min(zeros(1), zeros(2));
    case Opcode::And: return std::max(zeros(1), zeros(2));
    case Opcode::Mul: return std::min(zeros(1) + zeros(2), kMostZeros);
    case Opcode::Mad: return std::min(zeros(1) + zeros(2), zeros(3));
    case Opcode::Shl: {
      const uint64_t shift = constant(instruction.operands[2]).value_or(0) & kMostZeros;
      return std::min<uint64_t>(zeros(1) + shift, kMostZeros);
    }
    default: return 0;
  }
}

}  // namespace warpglass::lower
