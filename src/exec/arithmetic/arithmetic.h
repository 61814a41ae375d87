#pragma once

#include <cstdint>

#include "exec/decoder.h"

namespace warpglass::exec::arithmetic {

/// The value that `atom` or `red` leaves in memory, from the old one and the operand, for one
/// element of the instruction's type (the low bits count).
using AtomicUpdate = uint64_t (*)(uint64_t old_value, uint64_t operand, ptx::Space space);

enum class AtomicOperation : uint8_t { Add, Min, Max, And, Or, Xor, Increment, Decrement };

AtomicOperation take_atomic_operation(Decoder& decoder);
/// Null if the type has no such operation.
AtomicUpdate atomic_update(AtomicOperation operation, ptx::Type type);

/// Takes the operation (any but `cas` and `exch`) and `noftz` from the instruction.
AtomicUpdate decode_atomic_update(Decoder& decoder);

}  // namespace warpglass::exec::arithmetic
