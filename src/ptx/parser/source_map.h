#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "ptx/module.h"
#include "ptx/parser/lexer.h"

namespace warpglass::ptx {

/// Collects one PTX text's `.loc` and `.file` directives. Files are named last, so an instruction
/// first gets a mark, which becomes a line once the text has been read.
class SourceMap {
 public:
  /// Each starts after the directive's own word.
  void parse_location(Lexer& lexer, uint32_t inline_assembly);
  void parse_file(Lexer& lexer, Module& module);

  void start_function();
  /// The latest location, or kNone.
  uint32_t mark() const { return current_; }
  /// For every mark, the innermost line that is not in one of the toolkit's headers.
  std::vector<std::pair<SourceLine, Inlining>> resolve(const Module& module) const;

 private:
  using Position = std::array<uint32_t, 3>;  ///< File, line and column.
  struct Location {
    Position position;
    uint32_t inlined_at;
  };

  std::vector<Location> locations_;
  std::map<Position, uint32_t> latest_;
  std::map<uint32_t, uint32_t> module_files_;
  uint32_t inline_assembly_ = 0;  ///< That which the latest location was in.
  uint32_t current_ = kNone;
};

}  // namespace warpglass::ptx
