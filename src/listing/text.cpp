#include "listing/text.h"

#include <charconv>
#include <sstream>

#include "support/text.h"

namespace warpglass::listing {
namespace {

std::string_view take_word(std::string_view& rest) {
  const std::string_view word = rest.substr(0, rest.find(' '));
  rest = trim(rest.substr(word.size()));
  return word;
}

Instruction parse_instruction(std::string_view rest, uint32_t ptx_line) {
  Instruction instruction{.text = std::string(rest), .ptx_line = ptx_line};
  if (rest.starts_with('@')) {
    const std::string_view guard = take_word(rest);
    instruction.guard = guard.substr(guard.starts_with("@!") ? 2 : 1);
  }
  instruction.name = take_word(rest);
  if (const size_t label = rest.find("`("); label != rest.npos) {
    instruction.target = rest.substr(label + 2, rest.find(')', label) - label - 2);
    rest = rest.substr(0, label);
  }
  std::istringstream operands{std::string(rest)};
  for (std::string operand; std::getline(operands, operand, ',');) {
    if (!trim(operand).empty()) instruction.operands.emplace_back(trim(operand));
  }
  return instruction;
}

}  // namespace

bool Instruction::has(std::string_view modifier) const {
  return (name + '.').find('.' + std::string(modifier) + '.') != std::string::npos;
}

Text parse(std::string_view listing) {
  constexpr std::string_view kLine = ", line ";
  Text text;
  uint32_t ptx_line = 0;
  std::istringstream lines{std::string(listing)};
  for (std::string whole; std::getline(lines, whole);) {
    const std::string_view line = trim(whole);
    if (line.starts_with("//##")) {
      if (const size_t at = line.find(kLine); at != line.npos)
        std::from_chars(line.begin() + at + kLine.size(), line.end(), ptx_line);
    } else if (line.starts_with("/*") && line.ends_with(';')) {
      const size_t start = line.find("*/") + 2;
      text.instructions.push_back(
          parse_instruction(trim(line.substr(start, line.size() - 1 - start)), ptx_line));
    } else if (line.ends_with(':')) {
      const std::string label(line.substr(0, line.size() - 1));
      text.labels[label] = text.instructions.size();
      if (!label.starts_with('.') && !is_internal(label))
        text.entries.push_back(text.instructions.size());
    }
  }
  return text;
}

}  // namespace warpglass::listing
