#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace warpglass::listing {

/// One line of a listing, such as `@P0 LDG.E.64 R2, desc[UR8][R6.64+0x80]`.
struct Instruction {
  std::string text;
  std::string guard;  ///< "P0", without its negation; empty if there is none.
  std::string name;   ///< "LDG.E.64"
  std::vector<std::string> operands;
  std::string target;  ///< The label that it names, if any.
  uint32_t ptx_line = 0;

  std::string_view opcode() const { return std::string_view(name).substr(0, name.find('.')); }
  bool has(std::string_view modifier) const;
};

struct Text {
  std::vector<Instruction> instructions;
  std::map<std::string, size_t> labels;  ///< Of the instruction that follows each.
  /// Where the kernel and its functions start. The assembler's own subroutines are not among them.
  std::vector<size_t> entries;
};

Text parse(std::string_view listing);

/// Whether it is one of the assembler's own subroutines, such as the slow path of a division.
inline bool is_internal(std::string_view label) { return label.find("__cuda_sm") != label.npos; }

}  // namespace warpglass::listing
