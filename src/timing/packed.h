#pragma once

#include <cstdint>

// Vectors of 16 bytes, which every 64-bit host has. A search with them takes no branch on what it
// finds, which no processor could predict.

namespace warpglass::timing {

using Shorts [[gnu::vector_size(16)]] = int16_t;
using Words [[gnu::vector_size(16)]] = int32_t;

template <class Packed>
Packed least(Packed one, Packed other) {
  return one < other ? one : other;
}

template <class Packed>
Packed greatest(Packed one, Packed other) {
  return one > other ? one : other;
}

inline int16_t least_element(Shorts values) {
  values = least(values, __builtin_shufflevector(values, values, 4, 5, 6, 7, 0, 1, 2, 3));
  values = least(values, __builtin_shufflevector(values, values, 2, 3, 0, 1, 4, 5, 6, 7));
  return least(values, __builtin_shufflevector(values, values, 1, 0, 3, 2, 4, 5, 6, 7))[0];
}

inline int32_t least_element(Words values) {
  values = least(values, __builtin_shufflevector(values, values, 2, 3, 0, 1));
  return least(values, __builtin_shufflevector(values, values, 1, 0, 3, 2))[0];
}

/// A bit for each of 16 results of comparisons.
inline uint32_t bits_of(Shorts low, Shorts high) {
#ifdef __x86_64__
  return __builtin_ia32_pmovmskb128(__builtin_ia32_packsswb128(low, high));
#else
  uint32_t bits = 0;
  for (unsigned i = 0; i < 8; ++i) bits |= (low[i] & 1 << i) | (high[i] & 256 << i);
  return bits;
#endif
}

inline uint32_t bits_of(Words first, Words second, Words third, Words fourth) {
  const auto narrow = [](Words low, Words high) -> Shorts {
#ifdef __x86_64__
    return __builtin_ia32_packssdw128(low, high);
#else
    return __builtin_convertvector(__builtin_shufflevector(low, high, 0, 1, 2, 3, 4, 5, 6, 7),
                                   Shorts);
#endif
  };
  return bits_of(narrow(first, second), narrow(third, fourth));
}

}  // namespace warpglass::timing
