#include "ptx/parser/source_map.h"

#include <algorithm>
#include <utility>

#include "ptx/parser/literals.h"

namespace warpglass::ptx {
namespace {

std::array<uint32_t, 3> parse_position(Lexer& lexer) {
  std::array<uint32_t, 3> position{};
  for (uint32_t& number : position)
    number = parse_count(lexer, UINT32_MAX, "a file, line or column");
  return position;
}

}  // namespace

void SourceMap::parse_location(Lexer& lexer, uint32_t inline_assembly) {
  Location location{parse_position(lexer), kNone};
  while (lexer.accept(",")) {
    if (lexer.accept("inlined_at")) {
      const Position caller = parse_position(lexer);
      const auto [found, is_new] = latest_.try_emplace(caller, locations_.size());
      if (is_new) locations_.push_back({caller, kNone});
      location.inlined_at = found->second;
    } else {
      lexer.expect("function_name");
      lexer.next();
      if (lexer.accept("+")) parse_integer(lexer);
    }
  }
  // Line 0 marks code that belongs to no line; it is best counted with what came before.
  if (location.position[1] == 0) return;
  // Triton counts on through the lines of inline assembly, as if they were its user's.
  if (std::exchange(inline_assembly_, inline_assembly) == inline_assembly && inline_assembly != 0)
    return;
  current_ = latest_[location.position] = locations_.size();
  locations_.push_back(location);
}

void SourceMap::parse_file(Lexer& lexer, Module& module) {
  const uint32_t number = parse_count(lexer, UINT32_MAX, "a file's number");
  std::string path = unquote(lexer.expect(Token::Kind::String, "a file's name").text);
  if (lexer.peek().is(Token::Kind::String)) {
    const std::string name = unquote(lexer.next().text);
    path = name.starts_with('/') ? name : path + "/" + name;
  }
  while (lexer.accept(",")) parse_integer(lexer);
  module_files_[number] = module.files.size();
  module.files.push_back(std::move(path));
}

void SourceMap::start_function() {
  current_ = kNone;
  latest_.clear();
}

std::vector<std::pair<SourceLine, Inlining>> SourceMap::resolve(const Module& module) const {
  std::vector<bool> is_toolkit(module.files.size());
  for (const auto& [number, file] : module_files_)
    is_toolkit[file] = is_toolkit_header(module.files[file]);
  const auto is_users = [&](SourceLine line) {
    return line.file != kNone && !is_toolkit[line.file];
  };

  std::vector<std::pair<SourceLine, Inlining>> lines;
  for (const Location& location : locations_) {
    const auto file = module_files_.find(location.position[0]);
    SourceLine line;
    if (file != module_files_.end()) line = {file->second, location.position[1]};
    const auto caller = location.inlined_at != kNone ? lines[location.inlined_at]
                                                     : std::pair<SourceLine, Inlining>{};
    Inlining inlining{caller.second.call_site, line.file != kNone && !is_users(line)};
    constexpr uint32_t kHashPrime = 16777619;
    for (const uint32_t number : location.position)
      inlining.call_site = (inlining.call_site ^ number) * kHashPrime;
    lines.emplace_back(!is_users(line) && is_users(caller.first) ? caller.first : line, inlining);
  }
  return lines;
}

}  // namespace warpglass::ptx
