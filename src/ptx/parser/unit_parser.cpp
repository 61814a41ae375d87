#include "ptx/parser/unit_parser.h"

#include <algorithm>
#include <charconv>

#include "ptx/parse.h"
#include "ptx/parser/literals.h"
#include "support/error.h"
#include "support/text.h"

namespace warpglass::ptx {
namespace {

unsigned leading_number(std::string_view text) {
  uint16_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

}  // namespace

Module parse(std::span<const std::string_view> units) {
  Bytes size;
  for (const std::string_view text : units) size += Bytes(text.size());
  if (size > kMaxModuleSize) {
    fail("a module has {} of PTX, and the limit is {}; split it into several", format_bytes(size),
         format_bytes(kMaxModuleSize));
  }
  Module module;
  LinkTable link_table;
  for (size_t unit = 0; unit < units.size(); ++unit) {
    UnitParser(units[unit], unit, module, link_table).parse();
  }
  return module;
}

UnitParser::UnitParser(std::string_view text, uint32_t unit, Module& module, LinkTable& link_table)
    : lexer_(text), unit_(unit), module_(module), link_table_(link_table) {}

void UnitParser::parse() {
  parse_header();
  while (!lexer_.peek().is(Token::Kind::End)) {
    if (lexer_.accept(";") || parse_debug_directive()) continue;
    if (lexer_.accept(".alias")) {
      parse_alias();
      continue;
    }
    const Linkage linkage = parse_linkage();
    if (lexer_.at(".entry") || lexer_.at(".func")) {
      parse_function(linkage);
    } else if (lexer_.at(".global") || lexer_.at(".const") || lexer_.at(".shared")) {
      parse_variables(linkage);
    } else {
      lexer_.fail_expecting("a kernel, a function or a variable");
    }
  }
  finish();
}

void UnitParser::parse_header() {
  lexer_.expect(".version");
  const std::string_view version = lexer_.expect(Token::Kind::Number, "a version").text;
  const unsigned minor = leading_number(version.substr(version.find('.') + 1));
  module_.version = std::max(module_.version, leading_number(version) * 10 + minor);

  lexer_.expect(".target");
  do {
    const std::string_view target = lexer_.expect(Token::Kind::Word, "a target").text;
    if (target.starts_with("sm_") || target.starts_with("compute_")) {
      module_.target =
          std::max(module_.target, leading_number(target.substr(target.find('_') + 1)));
    }
    if (target == "debug") module_.is_debug = true;
  } while (lexer_.accept(","));

  if (lexer_.accept(".address_size") && parse_count(lexer_, 64, "an address size") != 64) {
    fail<Unsupported>("PTX with 32-bit addresses is not supported; compile for 64 bits");
  }
}

bool UnitParser::parse_debug_directive() {
  if (const uint32_t inline_assembly = lexer_.inline_assembly(); lexer_.accept(".loc")) {
    source_map_.parse_location(lexer_, inline_assembly);
  } else if (lexer_.accept(".file")) {
    source_map_.parse_file(lexer_, module_);
  } else if (lexer_.accept(".section")) {
    lexer_.skip_past('}');
  } else if (lexer_.accept(".pragma")) {
    do {
      pragmas_.push_back(lexer_.expect(Token::Kind::String, "a pragma").text);
    } while (lexer_.accept(","));
    lexer_.expect(";");
  } else {
    return false;
  }
  return true;
}

Linkage UnitParser::parse_linkage() {
  if (lexer_.accept(".extern")) return Linkage::External;
  if (lexer_.accept(".visible")) return Linkage::Visible;
  if (lexer_.accept(".weak") || lexer_.accept(".common")) return Linkage::Weak;
  return Linkage::Internal;
}

void UnitParser::parse_alias() {
  const Token start = lexer_.peek();
  const Operand alias = parse_name();
  lexer_.expect(",");
  const Operand original = parse_name();
  if (!alias.is(Operand::Kind::Function) || !original.is(Operand::Kind::Function)) {
    Lexer::fail_at(start, "only a function can be an alias");
  }
  aliases_.emplace_back(alias.index, original.index);
}

Operand UnitParser::link(const Token& name, Linkage linkage, Operand::Kind kind, bool& defines) {
  const bool is_function = kind == Operand::Kind::Function;
  const Operand* declared = scopes_.find(name.text, nullptr);
  const auto linked =
      linkage == Linkage::Internal ? link_table_.end() : link_table_.find(name.text);

  Operand symbol{.kind = kind};
  if (linked != link_table_.end()) {
    symbol = linked->second.symbol;
  } else if (declared != nullptr) {
    symbol = *declared;
  } else if (is_function) {
    symbol.index = module_.functions.size();
    module_.functions.push_back({.name = std::string(name.text)});
  } else {
    symbol.index = module_.variables.size();
    module_.variables.push_back({.name = std::string(name.text), .is_defined = false});
  }
  if (symbol.kind != kind) {
    Lexer::fail_at(name, fmt::format("'{}' is both a function and a variable", name.text));
  }
  if (declared == nullptr) scopes_.declare(name, symbol);

  const bool was_defined = is_function ? module_.functions[symbol.index].is_defined
                                       : module_.variables[symbol.index].is_defined;
  const bool was_weak = linked != link_table_.end() && linked->second.is_weak;
  if (was_defined && linkage == Linkage::Weak) defines = false;
  if (defines && was_defined && !was_weak) {
    Lexer::fail_at(name, fmt::format("'{}' is defined twice", name.text));
  }
  if (linkage != Linkage::Internal && (defines || !was_defined)) {
    link_table_[name.text] = {symbol, linkage == Linkage::Weak};
  }
  return symbol;
}

void UnitParser::finish() {
  const auto lines = source_map_.resolve(module_);
  for (Function& function : module_.functions) {
    if (function.unit != unit_) continue;
    for (Instruction& instruction : function.body) {
      if (instruction.source.file != kNone)
        std::tie(instruction.source, instruction.inlining) = lines[instruction.source.file];
    }
  }
  for (const auto& [alias, original] : aliases_) {
    std::string name = module_.functions[alias].name;
    module_.functions[alias] = module_.functions[original];
    module_.functions[alias].name = std::move(name);
  }
}

}  // namespace warpglass::ptx
