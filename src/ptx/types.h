#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "support/among.h"

namespace warpglass::ptx {

// clang-format off
enum class Type : uint8_t {
  None, Pred,
  B1, B8, B16, B32, B64, B128,
  U4, U8, U16, U32, U64, U16x2,
  S4, S8, S16, S32, S64, S16x2,
  U2, S2,
  F16, F16x2, BF16, BF16x2, TF32, F32, F64,
  E4M3, E4M3x2, E5M2, E5M2x2,
  F32x2, E2M1, E2M1x2, E2M3, E2M3x2, E3M2, E3M2x2, UE8M0, UE8M0x2, UE4M3,
};
// clang-format on

/// `Param` holds a kernel's parameters; `Argument` is the `.param` space of function calls,
/// which lives on the thread's stack.
enum class Space : uint8_t { Generic, Global, Shared, Local, Const, Param, Argument };

std::optional<Type> type_named(std::string_view name);
std::string_view name_of(Type type);
std::string_view name_of(Space space);

unsigned bits_of(Type type);
inline unsigned bytes_of(Type type) { return (bits_of(type) + 7) / 8; }

bool is_float(Type type);
bool is_signed(Type type);
inline bool is_half(Type type) {
  return is_among(type, Type::F16, Type::F16x2, Type::BF16, Type::BF16x2);
}

}  // namespace warpglass::ptx
