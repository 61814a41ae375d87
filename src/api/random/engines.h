#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace warpglass::api::random {

/// Marsaglia's xorshift with a Weyl sequence added.
struct Xorwow {
  std::array<uint32_t, 5> shifted;
  uint32_t weyl;

  uint32_t next();
};

/// The first of a seed's subsequences, which are 2^67 numbers apart, each after `skipped` numbers.
std::vector<Xorwow> xorwow_subsequences(uint64_t seed, size_t count, uint64_t skipped);

/// Philox 4x32-10, by Salmon and others: the four numbers at a place in a subsequence.
std::array<uint32_t, 4> philox(uint64_t seed, uint64_t subsequence, uint64_t place);

}  // namespace warpglass::api::random
