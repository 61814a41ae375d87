#pragma once

#include <string_view>
#include <unordered_map>
#include <vector>

#include "ptx/module.h"
#include "ptx/parser/lexer.h"
#include "ptx/parser/scopes.h"
#include "ptx/parser/source_map.h"

namespace warpglass::ptx {

enum class Linkage { Internal, External, Visible, Weak };

/// The names that linked texts share.
struct LinkedName {
  Operand symbol;
  bool is_weak = false;
};
using LinkTable = std::unordered_map<std::string_view, LinkedName>;

/// Adds one PTX text to a module.
class UnitParser {
 public:
  UnitParser(std::string_view text, uint32_t unit, Module& module, LinkTable& link_table);
  void parse();

 private:
  /// What comes between a state space and the names that it declares.
  struct Declarator {
    Variable variable;
    unsigned vector_size = 1;
  };

  // unit_parser.cpp
  void parse_header();
  bool parse_debug_directive();
  Linkage parse_linkage();
  void parse_alias();
  /// The symbol for this name, new unless it has been declared before. `defines` is cleared if an
  /// earlier definition wins over this one.
  Operand link(const Token& name, Linkage linkage, Operand::Kind kind, bool& defines);
  void finish();

  // functions.cpp
  void parse_function(Linkage linkage);
  std::vector<Operand> parse_parameters();
  void parse_tuning_directives();
  void parse_body();
  void parse_label(const Token& name);

  // variables.cpp
  void parse_variables(Linkage linkage);
  Declarator parse_declarator(Space space);
  void parse_registers();
  Operand declare_register(const Token& name, const Declarator& declarator);
  Variable parse_shape(const Token& name, const Declarator& declarator,
                       std::vector<uint64_t>& strides);
  Operand declare_function_variable(const Token& name, Variable variable);
  uint64_t parse_initialiser(Variable& variable, std::span<const uint64_t> strides,
                             uint64_t offset);
  void parse_initial_value(Variable& variable, uint64_t offset);

  // instructions.cpp
  void parse_guarded_instruction();
  void parse_instruction(const Token& word, Instruction instruction);
  void parse_call_operands(Instruction& instruction);
  void parse_branch_operands(Instruction& instruction);
  Operand parse_operand();
  Operand parse_group(Operand::Kind kind, std::string_view closing);
  Operand parse_address();
  Operand parse_scalar();
  Operand parse_name();

  Lexer lexer_;
  uint32_t unit_;
  Module& module_;
  LinkTable& link_table_;
  Scopes scopes_;
  SourceMap source_map_;
  std::vector<std::string_view> pragmas_;  ///< Since the last instruction.
  Function* function_ = nullptr;
  std::vector<std::pair<FunctionId, FunctionId>> aliases_;
};

}  // namespace warpglass::ptx
