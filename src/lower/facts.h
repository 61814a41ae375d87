#pragma once

#include <optional>
#include <vector>

#include "gpu/description.h"
#include "lower/uniformity.h"

namespace warpglass::lower {

/// What the upper half of a 64-bit integer is needed for.
enum class UpperHalf : uint8_t { Nothing, Addresses, Values };

struct RegisterFacts {
  uint32_t definitions = 0;
  uint32_t definition = ptx::kNone;  ///< The position of the last one.
  bool is_read = false;
  bool is_guard = false;        ///< It decides which lanes run an instruction, or is voted on.
  bool is_loaded = false;       ///< Its last definition is a load.
  bool is_unpacked = false;     ///< From a load of several narrow values, which share registers.
  bool names_variable = false;  ///< It may be worked out from the address of a module's variable.
  uint32_t parameter = ptx::kNone;  ///< The position of the load, if it holds a kernel's pointer.
  std::optional<int64_t> constant;
  Uniform uniformity = Uniform::InLaunch;
  UpperHalf upper_half = UpperHalf::Nothing;
  unsigned trailing_zeros = 63;  ///< Low bits that are certain to be zero.
  unsigned starting_zeros = 63;  ///< The same, before a loop has stepped it.
};

/// What a compiler can prove about a routine's registers. Only timing depends on it.
class Facts {
 public:
  Facts(const exec::Kernel& kernel, const exec::Routine& routine);

  const exec::Routine& routine() const { return routine_; }
  const RegisterFacts& operator[](ptx::RegisterId id) const { return registers_[id]; }

  std::optional<int64_t> constant(const ptx::Operand& operand) const;
  Uniform uniformity(const ptx::Operand& operand) const;
  bool names_variable(const ptx::Operand& operand) const;
  unsigned trailing_zeros(const ptx::Operand& operand) const;
  /// Whether this compiler keeps only the lower half of a 64-bit register.
  bool is_narrowed(ptx::RegisterId id, const gpu::Compiler& compiler) const;
  bool is_narrowed(const ptx::Instruction& instruction, const gpu::Compiler& compiler) const;
  /// Of an instruction's result; for a branch, of its direction.
  Uniform uniformity(const ptx::Instruction& instruction) const;

 private:
  void find_definitions();
  void find_pointer_parameters();
  bool propagate();
  bool find_upper_halves();
  unsigned trailing_zeros(const ptx::Instruction& instruction) const;

  const exec::Kernel& kernel_;
  const exec::Routine& routine_;
  const Uniformity& uniformity_;
  uint32_t index_;  ///< Of the routine.
  std::vector<RegisterFacts> registers_;
};

/// Whether it is `add r, r, constant`.
bool is_induction_step(const ptx::Instruction& instruction, const Facts& facts);

/// Whether any instruction reads what this one writes.
bool is_result_read(const ptx::Instruction& instruction, const Facts& facts);

}  // namespace warpglass::lower
