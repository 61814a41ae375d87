#pragma once

#include <optional>
#include <vector>

#include "exec/access.h"
#include "exec/arithmetic/arithmetic.h"

namespace warpglass::exec::movement {

/// The details of `atom` and `red`.
struct Atomic {
  enum class Kind : uint8_t { Update, AddInteger, Exchange, CompareAndSwap };

  AddressOperand address;
  Kind kind = Kind::Update;
  arithmetic::AtomicUpdate update = nullptr;
  uint32_t element_bytes = 0;
  std::vector<Slot> results;  ///< One for each element; none for `red`.
  std::vector<Slot> operands;
  Slot replacement;                       ///< What `cas` stores.
  std::optional<AddressOperand> barrier;  ///< Of `red.async`.
};

/// What one lane of a scalar atomic does to global memory, for one who has held it back.
void reduce_global(const Atomic& atomic, std::byte* target, uint64_t operand);

}  // namespace warpglass::exec::movement
