#include "ptx/target.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <sstream>

#include "ptx/parser/lexer.h"
#include "support/error.h"

namespace warpglass::ptx {
namespace {

unsigned major_of(unsigned capability) { return capability / 10; }

}  // namespace

bool Target::cubin_runs_on(unsigned gpu) const {
  if (features == Features::Architecture) return gpu == capability;
  return major_of(gpu) == major_of(capability) && gpu >= capability;
}

bool Target::ptx_runs_on(unsigned gpu) const {
  return features == Features::Baseline ? gpu >= capability : cubin_runs_on(gpu);
}

std::string Target::name() const {
  const char* suffix = features == Features::Family ? "f" : "a";
  return fmt::format("{}{}", capability, features == Features::Baseline ? "" : suffix);
}

Target target_named(std::string_view name) {
  name.remove_prefix(name.find('_') + 1);
  Target target;
  std::from_chars(name.begin(), name.end(), target.capability);
  if (name.ends_with('a')) target.features = Target::Features::Architecture;
  if (name.ends_with('f')) target.features = Target::Features::Family;
  return target;
}

Target target_of_text(std::string_view ptx) try {
  Lexer lexer(ptx);
  lexer.expect(".version");
  lexer.expect(Token::Kind::Number, "a version");
  lexer.expect(".target");
  do {
    const std::string_view word = lexer.expect(Token::Kind::Word, "a target").text;
    if (word.starts_with("sm_") || word.starts_with("compute_")) return target_named(word);
  } while (lexer.accept(","));
  return {};
} catch (const Error&) {
  return {};
}

std::string capability_text(unsigned capability) {
  return fmt::format("{}.{}", major_of(capability), capability % 10);
}

AssemblerOptions read_assembler_options(std::string_view command) {
  std::string text(command);
  std::ranges::replace(text, '=', ' ');
  std::ranges::replace(text, '\0', ' ');
  std::istringstream words(text);
  AssemblerOptions options;
  for (std::string word, before; words >> word; before = word) {
    word.erase(0, word.find_first_not_of('-'));
    const std::string_view value = word;
    if (before == "maxrregcount")
      std::from_chars(value.begin(), value.end(), options.max_registers);
    if (before == "maxntid") std::from_chars(value.begin(), value.end(), options.max_threads);
    const bool is_unoptimised = word == "O0" || word == "g" || word == "device-debug" ||
                                (word == "0" && (before == "O" || before == "opt-level"));
    if (is_unoptimised || (before == "fmad" && word == "false")) options.fuses = false;
  }
  return options;
}

std::string write_assembler_options(const AssemblerOptions& options) {
  std::string command = fmt::format("--fmad={}", options.fuses);
  if (options.max_registers != 0)
    command += fmt::format(" --maxrregcount={}", options.max_registers);
  if (options.max_threads != 0) command += fmt::format(" --maxntid={}", options.max_threads);
  return command;
}

}  // namespace warpglass::ptx
