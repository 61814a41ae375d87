#include "lower/facts.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace warpglass::lower {
namespace {

using ptx::Opcode;
using Kind = ptx::Operand::Kind;

constexpr unsigned kMostZeros = 63;

unsigned zeros_of(uint64_t value) {
  return std::min<unsigned>(std::countr_zero(value), kMostZeros);
}

/// What an instruction needs of the upper halves of its sources, apart from an address.
UpperHalf needs_of(const ptx::Instruction& instruction, const Facts& facts) {
  const bool is_high = instruction.effects().arithmetic.part == ptx::Arithmetic::Part::High;
  if (ptx::is_float(instruction.type()) || is_high || !instruction.has_destination() ||
      !instruction.operands[0].is(Kind::Register))
    return UpperHalf::Values;
  const UpperHalf of_result = ptx::bits_of(instruction.type()) == 64
                                  ? facts[instruction.operands[0].index].upper_half
                                  : UpperHalf::Nothing;
  switch (instruction.opcode()) {
    case Opcode::Shl:
      return facts.constant(instruction.operands[2]) >= 32 ? UpperHalf::Nothing : of_result;
    case Opcode::Add:
    case Opcode::Sub:
    case Opcode::Neg:
    case Opcode::And:
    case Opcode::Or:
    case Opcode::Xor:
    case Opcode::Not:
    case Opcode::Mov:
    case Opcode::Selp:
    case Opcode::Cvt:
    case Opcode::Cvta: return of_result;
    case Opcode::Mul:
    case Opcode::Mad: return facts[instruction.operands[0].index].upper_half;
    default: return UpperHalf::Values;
  }
}

}  // namespace

bool is_result_read(const ptx::Instruction& instruction, const Facts& facts) {
  bool is_read = false;
  instruction.for_each_written([&](ptx::RegisterId id) { is_read |= facts[id].is_read; });
  return is_read;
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
      uniformity_(Uniformity::of(kernel)),
      index_(routine.ops.front().routine),
      registers_(routine.code.registers.size()) {
  find_definitions();
  find_pointer_parameters();
  while (propagate()) {
  }
  while (find_upper_halves()) {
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
  for (ptx::RegisterId id = 0; id < registers_.size(); ++id) {
    RegisterFacts& facts = registers_[id];
    facts.uniformity = uniformity_of(uniformity_.sources(index_, id));
    // That is a function's parameter.
    if (facts.definitions == 0) facts.trailing_zeros = facts.starting_zeros = 0;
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
    const ptx::Space space = instruction.space();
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
  for (const ptx::Instruction& instruction : routine_.code.body) {
    const bool names = instruction.opcode() != Opcode::Ld &&
                       std::ranges::any_of(instruction.operands, [&](const ptx::Operand& operand) {
                         return names_variable(operand);
                       });
    instruction.for_each_written([&](ptx::RegisterId id) {
      RegisterFacts& facts = registers_[id];
      changed |= names && !std::exchange(facts.names_variable, true);
      const unsigned zeros = trailing_zeros(instruction);
      changed |= zeros < facts.trailing_zeros;
      facts.trailing_zeros = std::min(facts.trailing_zeros, zeros);
      if (!is_induction_step(instruction, *this))
        facts.starting_zeros = std::min(facts.starting_zeros, zeros);
    });
  }
  return changed;
}

bool Facts::find_upper_halves() {
  bool changed = false;
  const std::vector<ptx::Instruction>& body = routine_.code.body;
  for (auto instruction = body.rbegin(); instruction != body.rend(); ++instruction) {
    const ptx::Operand* address = instruction->address();
    const bool is_near =
        instruction->space() == ptx::Space::Shared || instruction->space() == ptx::Space::Local;
    const UpperHalf for_values = needs_of(*instruction, *this);
    instruction->for_each_read([&](ptx::RegisterId id) {
      const bool is_base = address != nullptr && address->elements.front().is(Kind::Register) &&
                           address->elements.front().index == id;
      const UpperHalf needed = !is_base  ? for_values
                               : is_near ? UpperHalf::Nothing
                                         : UpperHalf::Addresses;
      UpperHalf& known = registers_[id].upper_half;
      changed |= needed > known;
      known = std::max(known, needed);
    });
  }
  return changed;
}

bool Facts::is_narrowed(ptx::RegisterId id, const gpu::Compiler& compiler) const {
  const ptx::Type type = routine_.code.registers[id];
  if (compiler.address_bits == 0 || ptx::bits_of(type) != 64 || ptx::is_float(type)) return false;
  const UpperHalf dropped = compiler.address_bits == 32 ? UpperHalf::Addresses : UpperHalf::Nothing;
  return registers_[id].upper_half <= dropped;
}

bool Facts::is_narrowed(const ptx::Instruction& instruction, const gpu::Compiler& compiler) const {
  return instruction.has_destination() && instruction.operands[0].is(Kind::Register) &&
         is_narrowed(instruction.operands[0].index, compiler);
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

Uniform Facts::uniformity(const ptx::Operand& operand) const {
  return uniformity_of(uniformity_.sources(index_, operand));
}

Uniform Facts::uniformity(const ptx::Instruction& instruction) const {
  return uniformity_of(uniformity_.result_of(index_, instruction));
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
  const bool is_high = instruction.effects().arithmetic.part == ptx::Arithmetic::Part::High;
  if (ptx::is_float(instruction.type()) || is_high) return 0;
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
