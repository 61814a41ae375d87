#pragma once

#include <cstdint>
#include <type_traits>

#include "exec/decoder.h"

// The C++ types in which instructions compute, and the way from a PTX type to one of them.

namespace warpglass::exec::arithmetic {

__extension__ using Int128 = __int128;
__extension__ using Uint128 = unsigned __int128;

template <class T>
inline constexpr unsigned kBits = 8 * sizeof(T);

/// The unsigned integer that holds a register's worth of T.
template <class T>
using Word = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

/// An integer of twice the width and the same signedness.
template <class T>
using Wide = std::conditional_t<
    sizeof(T) == 8, std::conditional_t<std::is_signed_v<T>, Int128, Uint128>,
    std::conditional_t<sizeof(T) == 4, std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>,
                       std::conditional_t<std::is_signed_v<T>, int32_t, uint32_t>>>;

template <class T>
constexpr T high_product(T a, T b) {
  return static_cast<T>(Wide<T>{a} * b >> kBits<T>);
}

template <class T>
constexpr T low_mask(unsigned bits) {
  return bits >= kBits<T> ? ~T{0} : (T{1} << bits) - 1;
}

/// The low `bits` of a value, as a signed or an unsigned number.
constexpr int64_t extend(uint64_t value, unsigned bits, bool is_signed) {
  const uint64_t sign = uint64_t{is_signed} << (bits - 1);
  return static_cast<int64_t>(((value & low_mask<uint64_t>(bits)) ^ sign) - sign);
}

/// The nearest value that an integer of `bits` can hold.
template <class T>
constexpr T clamp_to_bits(T value, unsigned bits, bool is_signed) {
  const T highest = (T{1} << (bits - is_signed)) - 1;
  const T lowest = is_signed ? -highest - 1 : 0;
  return value < lowest ? lowest : value > highest ? highest : value;
}

inline bool is_packed(ptx::Type type) {
  using enum ptx::Type;
  return is_among(type, U16x2, S16x2, F16x2, BF16x2, F32x2, E4M3x2, E5M2x2, E3M2x2, E2M3x2, E2M1x2,
                  UE8M0x2);
}

inline bool is_integer(ptx::Type type) {
  return !is_float(type) && !is_packed(type) && bits_of(type) >= 8 && bits_of(type) <= 64;
}

/// Whether T is how values of this type are computed. Untyped bits count as unsigned.
template <class T>
bool stands_for(ptx::Type type) {
  if (std::is_same_v<T, float>) return type == ptx::Type::F32;
  if (std::is_same_v<T, double>) return type == ptx::Type::F64;
  return is_integer(type) && bits_of(type) == kBits<T> && is_signed(type) == std::is_signed_v<T>;
}

/// Calls `make(T{})` for the one of `Choices` that stands for `type`, or refuses the instruction.
template <class... Choices, class Make>
auto for_type(Decoder& decoder, ptx::Type type, Make make) {
  std::common_type_t<decltype(make(Choices{}))...> made{};
  const bool is_made = ((stands_for<Choices>(type) && (made = make(Choices{}), true)) || ...);
  if (!is_made) decoder.refuse("it has no form for this type");
  return made;
}

template <class Make>
auto for_integer(Decoder& decoder, Make make) {
  return for_type<uint16_t, int16_t, uint32_t, int32_t, uint64_t, int64_t>(decoder, decoder.type(),
                                                                           make);
}

/// For operations whose low bits depend only on the operands' low bits: one form serves every type
/// of up to 32 bits, and another those of 64.
template <class Make>
auto for_word(Decoder& decoder, ptx::Type type, Make make) {
  if (type == ptx::Type::None || type == ptx::Type::Pred || is_packed(type) || bits_of(type) > 64) {
    decoder.refuse("it has no form for this type");
  }
  return bits_of(type) == 64 ? make(uint64_t{}) : make(uint32_t{});
}

}  // namespace warpglass::exec::arithmetic
