// Instructions and their operands. Whether the operands suit the opcode is checked on decoding.

#include <algorithm>

#include "ptx/parser/literals.h"
#include "ptx/parser/unit_parser.h"
#include "support/error.h"

namespace warpglass::ptx {

using Kind = Operand::Kind;

void UnitParser::parse_guarded_instruction() {
  const bool negated = lexer_.accept("!");
  const Token name = lexer_.peek();
  const Operand guard = parse_name();
  if (!guard.is(Kind::Register) || function_->registers[guard.index] != Type::Pred) {
    Lexer::fail_at(name, fmt::format("'{}' is not a predicate", name.text));
  }
  const Token word = lexer_.expect(Token::Kind::Word, "an instruction");
  parse_instruction(word, {.guard = guard.index, .guard_negated = negated});
}

void UnitParser::parse_instruction(const Token& word, Instruction instruction) {
  instruction.mnemonic = mnemonic_named(word.text);
  if (instruction.mnemonic == nullptr) {
    Lexer::fail_at(word, fmt::format("'{}' is not an instruction", word.text));
  }
  instruction.ptx_line = word.line;
  instruction.source.file = source_map_.mark();

  const Opcode opcode = instruction.opcode();
  if (opcode == Opcode::Call) {
    parse_call_operands(instruction);
  } else if (opcode == Opcode::Bra || opcode == Opcode::Brx) {
    parse_branch_operands(instruction);
  } else if (!lexer_.at(";")) {
    constexpr size_t kUsualOperands = 3;
    instruction.operands.reserve(kUsualOperands);
    do {
      instruction.operands.push_back(parse_operand());
    } while (lexer_.accept(","));
  }
  lexer_.expect(";");
  for (const std::string_view pragma : pragmas_) {
    instruction.forbids_unrolling |= pragma == R"("nounroll")";
    if (pragma == R"("fence_shared")") instruction.fenced = Fenced::Shared;
    if (pragma == R"("fence_global")") instruction.fenced = Fenced::Global;
    if (pragma == R"("fence_nothing")") instruction.fenced = Fenced::Nothing;
  }
  pragmas_.clear();
  function_->body.push_back(std::move(instruction));
}

void UnitParser::parse_call_operands(Instruction& instruction) {
  instruction.operands.assign(3, {.kind = Kind::List});
  if (lexer_.accept("(")) {
    instruction.operands[0] = parse_group(Kind::List, ")");
    lexer_.expect(",");
  }
  instruction.operands[1] = parse_name();
  while (lexer_.accept(",")) {
    if (lexer_.accept("(")) {
      instruction.operands[2] = parse_group(Kind::List, ")");
    } else {
      lexer_.expect(Token::Kind::Word, "a call's prototype");
    }
  }
}

void UnitParser::parse_branch_operands(Instruction& instruction) {
  if (instruction.opcode() == Opcode::Bra) {
    instruction.operands = {scopes_.refer_to_label(lexer_.expect(Token::Kind::Word, "a label"))};
    return;
  }
  Operand index = parse_scalar();
  lexer_.expect(",");
  const Operand* targets = scopes_.find(lexer_.peek().text, function_);
  if (targets == nullptr || !targets->is(Kind::List))
    lexer_.fail_expecting("a list of branch targets");
  lexer_.next();
  instruction.operands = {std::move(index), *targets};
}

Operand UnitParser::parse_operand() {
  if (lexer_.accept("[")) return parse_address();
  Operand first = lexer_.accept("{") ? parse_group(Kind::Vector, "}") : parse_scalar();
  if (!lexer_.accept("|")) return first;
  return {.kind = Kind::Pair, .elements = {std::move(first), parse_scalar()}};
}

Operand UnitParser::parse_group(Kind kind, std::string_view closing) {
  Operand group{.kind = kind};
  if (kind == Kind::List && lexer_.accept(closing)) return group;
  do {
    group.elements.push_back(parse_scalar());
  } while (lexer_.accept(","));
  lexer_.expect(closing);
  return group;
}

Operand UnitParser::parse_address() {
  Operand address{.kind = Kind::Address};
  address.elements.push_back(starts_literal(lexer_.peek()) ? parse_literal(lexer_) : parse_name());
  if (lexer_.at("+") || lexer_.at("-")) address.value = parse_integer(lexer_);
  while (lexer_.accept(",")) {
    address.elements.push_back(lexer_.accept("{") ? parse_group(Kind::Vector, "}")
                                                  : parse_scalar());
  }
  lexer_.expect("]");
  return address;
}

Operand UnitParser::parse_scalar() {
  bool negated = lexer_.accept("!");
  if (lexer_.at("-")) {
    Lexer ahead = lexer_;
    ahead.next();
    if (!starts_literal(ahead.peek())) negated = lexer_.accept("-");
  }
  Operand operand = starts_literal(lexer_.peek()) ? parse_literal(lexer_) : parse_name();
  operand.negated = negated;
  if (operand.is(Kind::Variable)) {
    if (lexer_.accept("[")) {
      const uint64_t element = parse_integer(lexer_);
      operand.value = element * bytes_of(module_.variables[operand.index].type);
      lexer_.expect("]");
    } else if (lexer_.at("+") || lexer_.at("-")) {
      operand.value = parse_integer(lexer_);
    }
  }
  return operand;
}

Operand UnitParser::parse_name() {
  const Token word = lexer_.expect(Token::Kind::Word, "an operand");
  if (word.text == "_") return {.kind = Kind::Sink};
  const size_t dot = word.text.find('.');
  const Operand* meaning = scopes_.find(word.text.substr(0, dot), function_);
  if (meaning == nullptr || meaning->is(Kind::List)) {
    if (auto special = special_register_named(word.text)) return *special;
    Lexer::fail_at(word, fmt::format("'{}' is not declared", word.text));
  }
  if (dot == std::string_view::npos) return *meaning;

  const std::string_view suffix = word.text.substr(dot + 1);
  if (meaning->is(Kind::Vector) && suffix.size() == 1) {
    const size_t element =
        std::min(std::string_view("xyzw").find(suffix), std::string_view("rgba").find(suffix));
    if (element < meaning->elements.size()) return meaning->elements[element];
  }
  Operand selected = *meaning;
  const bool is_selector =
      (suffix[0] == 'b' || suffix[0] == 'h') && suffix.size() < selected.selector.size();
  if (!selected.is(Kind::Register) || !is_selector) {
    Lexer::fail_at(word, fmt::format("'{}' has no part '.{}'", word.text.substr(0, dot), suffix));
  }
  std::ranges::copy(suffix, selected.selector.begin());
  return selected;
}

}  // namespace warpglass::ptx
