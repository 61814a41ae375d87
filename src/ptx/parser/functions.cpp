// Kernels and functions: their headers, and the statements of their bodies.

#include "ptx/parser/literals.h"
#include "ptx/parser/unit_parser.h"

namespace warpglass::ptx {
namespace {

std::array<uint32_t, 3> parse_dimensions(Lexer& lexer) {
  std::array<uint32_t, 3> dimensions = {1, 1, 1};
  for (uint32_t& dimension : dimensions) {
    dimension = parse_count(lexer, UINT32_MAX, "a size");
    if (!lexer.accept(",")) break;
  }
  return dimensions;
}

}  // namespace

void UnitParser::parse_function(Linkage linkage) {
  const Token keyword = lexer_.next();
  Function function{.is_kernel = keyword.text == ".entry", .unit = unit_};

  // Parameters come before the body that says whether this is a definition, and the body must be
  // able to name its own function. So their scope is parsed first, and reopened for the body.
  const Lexer header = lexer_;
  const size_t variable_count = module_.variables.size();
  const auto parse_signature = [&] {
    function_ = &function;
    scopes_.open(keyword);
    if (!function.is_kernel && lexer_.at("(")) function.results = parse_parameters();
    const Token name = lexer_.expect(Token::Kind::Word, "a function's name");
    if (lexer_.at("(")) function.parameters = parse_parameters();
    parse_tuning_directives();
    return name;
  };
  const Token name = parse_signature();
  scopes_.close();
  module_.variables.resize(variable_count);
  function_ = nullptr;

  const bool has_body = lexer_.at("{");
  bool defines = has_body;
  const FunctionId id = link(name, linkage, Operand::Kind::Function, defines).index;
  if (!module_.functions[id].is_defined) module_.functions[id].is_kernel = function.is_kernel;
  if (!has_body) return;

  lexer_ = header;
  function = {.name = std::string(name.text),
              .is_kernel = function.is_kernel,
              .is_defined = true,
              .unit = unit_};
  source_map_.start_function();
  parse_signature();
  parse_body();
  scopes_.close_function(function);
  function_ = nullptr;
  function.body.shrink_to_fit();
  if (defines) module_.functions[id] = std::move(function);
}

std::vector<Operand> UnitParser::parse_parameters() {
  std::vector<Operand> parameters;
  lexer_.expect("(");
  if (lexer_.accept(")")) return parameters;
  do {
    const bool is_register = !function_->is_kernel && lexer_.accept(".reg");
    if (!is_register) lexer_.expect(".param");
    const Declarator declarator =
        parse_declarator(function_->is_kernel ? Space::Param : Space::Argument);
    const Token name = lexer_.expect(Token::Kind::Word, "a parameter's name");
    std::vector<uint64_t> strides;
    parameters.push_back(
        is_register ? declare_register(name, declarator)
                    : declare_function_variable(name, parse_shape(name, declarator, strides)));
  } while (lexer_.accept(","));
  lexer_.expect(")");
  return parameters;
}

void UnitParser::parse_tuning_directives() {
  for (;;) {
    if (lexer_.accept(".maxntid")) {
      function_->max_threads = parse_dimensions(lexer_);
    } else if (lexer_.accept(".reqntid")) {
      function_->required_threads = parse_dimensions(lexer_);
    } else if (lexer_.accept(".minnctapersm") || lexer_.accept(".maxnctapersm")) {
      function_->min_blocks_per_unit = parse_count(lexer_, UINT32_MAX, "a number of blocks");
    } else if (lexer_.accept(".maxnreg")) {
      function_->max_registers = parse_count(lexer_, UINT32_MAX, "a number of registers");
    } else if (lexer_.accept(".reqnctapercluster")) {
      function_->required_cluster = parse_dimensions(lexer_);
    } else if (lexer_.accept(".maxclusterrank")) {
      function_->max_cluster_blocks = parse_count(lexer_, UINT32_MAX, "a number of blocks");
    } else if (lexer_.accept(".abi_preserve") || lexer_.accept(".abi_preserve_control") ||
               lexer_.accept(".local_maxnreg")) {
      parse_integer(lexer_);
    } else if (lexer_.accept(".blocksareclusters")) {
      function_->grid_counts_clusters = true;
    } else if (lexer_.accept(".explicitcluster")) {
      function_->needs_cluster_size = true;
    } else if (lexer_.at(".pragma")) {
      parse_debug_directive();
    } else if (!lexer_.accept(".noreturn")) {
      return;
    }
  }
}

void UnitParser::parse_body() {
  lexer_.expect("{");
  for (unsigned depth = 0;;) {
    const Token token = lexer_.peek();
    if (token.is(Token::Kind::Word)) {
      lexer_.next();
      if (lexer_.accept(":")) {
        parse_label(token);
      } else {
        parse_instruction(token, {});
      }
    } else if (lexer_.accept("@")) {
      parse_guarded_instruction();
    } else if (lexer_.accept("{")) {
      scopes_.open(token);
      ++depth;
    } else if (lexer_.accept("}")) {
      if (depth-- == 0) return;
      scopes_.close();
    } else if (lexer_.accept(".reg")) {
      parse_registers();
    } else if (lexer_.at(".local") || lexer_.at(".param") || lexer_.at(".shared") ||
               lexer_.at(".const") || lexer_.at(".global") || lexer_.at(".extern")) {
      parse_variables(parse_linkage());
    } else if (!parse_debug_directive() && !lexer_.accept(";")) {
      lexer_.fail_expecting("an instruction or a declaration");
    }
  }
}

void UnitParser::parse_label(const Token& name) {
  if (lexer_.accept(".callprototype") || lexer_.accept(".calltargets")) {
    // An indirect call is checked against the function that it really reaches.
    lexer_.skip_past(';');
  } else if (lexer_.accept(".branchtargets")) {
    Operand targets{.kind = Operand::Kind::List};
    do {
      targets.elements.push_back(
          scopes_.refer_to_label(lexer_.expect(Token::Kind::Word, "a label")));
    } while (lexer_.accept(","));
    scopes_.declare(name, std::move(targets));
  } else {
    scopes_.define_label(name, function_->body.size());
  }
}

}  // namespace warpglass::ptx
