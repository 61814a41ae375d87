#pragma once

#include <optional>
#include <vector>

#include "gpu/recipes.h"
#include "listing/text.h"
#include "machine/program.h"

// What NVIDIA's machine instructions occupy, read and write, as far as their text shows.

namespace warpglass::listing {

struct Opcode {
  /// Of an instruction that stands for a PTX instruction of the same action.
  std::optional<machine::Action> action;
  /// Of arithmetic. With neither, it only takes its turn to issue.
  std::optional<gpu::Executor> executor;
};

Opcode opcode_of(const Instruction& instruction);

bool is_jump(const Instruction& instruction);  ///< A branch, an exit or a return.
bool is_conditional(const Instruction& instruction);
/// The bytes that each lane loads or stores.
unsigned access_bytes(const Instruction& instruction);

/// Numbers the vector, uniform and predicate registers in one row.
using Register = uint32_t;
inline constexpr Register kVectorRegisters = 256;
inline constexpr Register kRegisters = 2 * kVectorRegisters + 32;

struct RegisterUse {
  std::vector<Register> written;
  std::vector<Register> read;
  std::optional<Register> guard;
  /// The first vector register of each source, and whether it is kept for the next instruction.
  std::vector<std::pair<Register, bool>> operands;
};

RegisterUse registers_of(const Instruction& instruction);

}  // namespace warpglass::listing
