#pragma once

#include <vector>

#include "check/code/data_flow.h"
#include "check/precedence.h"
#include "exec/kernel.h"
#include "exec/launch.h"
#include "exec/memory.h"

// An address that lands in some other object is still out of bounds. To see that, each pointer is
// traced back to the variable or the kernel parameter that it was computed from.

namespace warpglass::check {

/// What a pointer may legally point into.
struct Object {
  ptx::Space space{};
  uint64_t start = 0;  ///< In local memory, from the start of the frame.
  uint64_t bytes = 0;
  exec::AllocationRef allocation;
  const exec::SharedVariable* shared_variable = nullptr;  ///< Null for a kernel's argument.
  const BufferArgument* buffer = nullptr;

  bool operator==(const Object&) const = default;
};

class Provenance {
 public:
  Provenance(const exec::Launch& launch, const exec::Routine& routine,
             std::span<const BufferArgument> arguments);

  /// The object behind an instruction's address in this space. Null if that is not certain.
  const Object* object_of(const ptx::Instruction& instruction, ptx::Space space);
  /// The local array that holds this offset in the frame, or null.
  const Object* local_array_at(uint64_t offset) const;

 private:
  /// An index into `objects_`, or one of these.
  using Origin = int32_t;
  static constexpr Origin kUnset = -1;
  static constexpr Origin kNumber = -2;
  static constexpr Origin kUnknown = -3;

  void find_local_arrays();
  Origin intern(Object object);
  Origin origin_of(const ptx::Operand& operand);
  Origin origin_of_variable(ptx::VariableId id);
  Origin origin_of_shared_argument(uint64_t start);
  Origin origin_of_parameter(const ptx::Instruction& load, size_t element);
  Origin origin_of_result(const ptx::Instruction& instruction, size_t element);
  static Origin either(Origin a, Origin b);
  static Origin sum(Origin a, Origin b);

  const exec::Launch& launch_;
  const exec::Routine& routine_;
  std::span<const BufferArgument> arguments_;
  std::deque<Object> objects_;
  std::vector<Origin> origins_;  ///< For each register.
  std::map<const ptx::Instruction*, Origin> local_arrays_;
  std::map<uint64_t, Origin> arrays_by_start_;
};

/// Which object a pointer from memory is for can be told only once it has been loaded. This finds
/// the register that a load gives it to, if an instruction's address is that pointer plus a number.
std::optional<ptx::RegisterId> find_loaded_pointer(const DataFlow& flow,
                                                   const ptx::Instruction& instruction);

}  // namespace warpglass::check
