#include "ptx/prepare.h"

namespace warpglass::ptx {
namespace {

using Kind = Operand::Kind;

bool is_64_bit_special(const Operand& operand) {
  const auto special = static_cast<Special>(operand.index);
  return special == Special::Clock64 || special == Special::Globaltimer ||
         special == Special::Gridid || special == Special::CurrentGraphExec;
}

/// Rewrites one instruction into itself and the moves and conversions that it implies.
class Expansion {
 public:
  Expansion(Function& function, Instruction instruction)
      : function_(function), instruction_(std::move(instruction)) {
    name_special_values();
    match_widths();
  }

  void append_to(std::vector<Instruction>& body) {
    for (Instruction& step : before_) body.push_back(std::move(step));
    body.push_back(std::move(instruction_));
    for (Instruction& step : after_) body.push_back(std::move(step));
  }

 private:
  Instruction make(std::string_view mnemonic, Operand destination, Operand source) const {
    Instruction step = instruction_;
    step.mnemonic = mnemonic_named(mnemonic);
    step.operands = {std::move(destination), std::move(source)};
    return step;
  }

  void read_through(Operand& operand, std::string_view mnemonic, Type type) {
    const Operand temporary = Operand::of_register(function_.add_register(type));
    before_.push_back(make(mnemonic, temporary, operand));
    before_.back().guard = kNone;
    operand = temporary;
  }

  void name_special_value(Operand& operand) {
    for (Operand& element : operand.elements) {
      if (operand.is(Kind::Vector)) name_special_value(element);
    }
    const bool is_address = operand.is(Kind::Variable) || operand.is(Kind::Function);
    if (!is_address && !operand.is(Kind::Special)) return;
    const bool is_wide = is_address ? bits_of(source_type()) == 64 : is_64_bit_special(operand);
    read_through(operand, is_wide ? "mov.b64" : "mov.b32", is_wide ? Type::B64 : Type::B32);
  }

  void name_special_values() {
    const Opcode opcode = instruction_.opcode();
    if (opcode == Opcode::Call || opcode == Opcode::Istypep) return;
    const bool takes_any_value = opcode == Opcode::Mov || opcode == Opcode::Cvta;
    for (size_t i = instruction_.has_destination() ? 1 : 0; i < instruction_.operands.size(); ++i) {
      Operand& operand = instruction_.operands[i];
      if (!takes_any_value || operand.is(Kind::Vector)) name_special_value(operand);
    }
  }

  Type source_type() const {
    return instruction_.type(instruction_.opcode() == Opcode::Cvt ? 1 : 0);
  }

  /// Calls `visit` for each 64-bit register in the operand, if the type is narrower.
  template <class Visit>
  void for_each_wider(Operand& operand, Type type, const Visit& visit) {
    if (operand.is(Kind::Vector)) {
      for (Operand& element : operand.elements) for_each_wider(element, type, visit);
    } else if (operand.is(Kind::Register) && bits_of(type) < 64 &&
               bits_of(function_.registers[operand.index]) == 64) {
      visit(operand);
    }
  }

  /// Loads, stores and conversions may use a register that is wider than their type.
  void match_widths() {
    const Opcode opcode = instruction_.opcode();
    if (instruction_.operands.size() < 2) return;
    if ((opcode == Opcode::St && !instruction_.effects().is_bulk) || opcode == Opcode::Cvt) {
      for_each_wider(instruction_.operands[1], source_type(),
                     [&](Operand& wide) { read_through(wide, "cvt.u32.u64", Type::B32); });
    }
    if (opcode == Opcode::Ld || opcode == Opcode::Ldu || opcode == Opcode::Cvt) {
      const Type type = instruction_.type();
      for_each_wider(instruction_.operands[0], type, [&](Operand& wide) {
        const Operand narrow = Operand::of_register(function_.add_register(Type::B32));
        after_.push_back(make(is_signed(type) ? "cvt.s64.s32" : "cvt.u64.u32", wide, narrow));
        wide = narrow;
      });
    }
  }

  Function& function_;
  Instruction instruction_;
  std::vector<Instruction> before_;
  std::vector<Instruction> after_;
};

}  // namespace

void make_explicit(Function& function) {
  std::vector<Instruction> original = std::move(function.body);
  Instruction last{.mnemonic = mnemonic_named("ret")};
  if (!original.empty()) {
    last.source = original.back().source;
    last.ptx_line = original.back().ptx_line;
  }
  original.push_back(std::move(last));

  function.body.clear();
  std::vector<uint32_t> moved_to;
  for (Instruction& instruction : original) {
    moved_to.push_back(function.body.size());
    Expansion(function, std::move(instruction)).append_to(function.body);
  }
  for (Instruction& instruction : function.body) {
    instruction.for_each_label([&](uint32_t& position) { position = moved_to[position]; });
  }
}

}  // namespace warpglass::ptx
