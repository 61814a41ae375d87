#include "api/random/engines.h"

namespace warpglass::api::random {
namespace {

constexpr uint32_t kWeylStep = 362437;

using Bits = std::array<uint32_t, 5>;

/// Some number of xorshift's steps, which are linear: what becomes of each bit of the state.
struct Jump {
  std::array<Bits, 160> images{};

  static Jump single() {
    Jump jump;
    for (unsigned bit = 0; bit < jump.images.size(); ++bit) {
      Xorwow state{};
      state.shifted[bit / 32] = 1U << bit % 32;
      state.next();
      jump.images[bit] = state.shifted;
    }
    return jump;
  }

  Bits operator()(const Bits& state) const {
    Bits sum{};
    for (unsigned bit = 0; bit < images.size(); ++bit) {
      const uint32_t mask = -(state[bit / 32] >> bit % 32 & 1);
      for (size_t word = 0; word < sum.size(); ++word) sum[word] ^= images[bit][word] & mask;
    }
    return sum;
  }

  Jump doubled() const {
    Jump twice = *this;
    for (Bits& image : twice.images) image = (*this)(image);
    return twice;
  }
};

}  // namespace

uint32_t Xorwow::next() {
  const uint32_t mixed = shifted[0] ^ shifted[0] >> 2;
  shifted = {shifted[1], shifted[2], shifted[3], shifted[4],
             shifted[4] ^ shifted[4] << 4 ^ mixed ^ mixed << 1};
  weyl += kWeylStep;
  return shifted[4] + weyl;
}

std::vector<Xorwow> xorwow_subsequences(uint64_t seed, size_t count, uint64_t skipped) {
  constexpr int kSubsequenceBits = 67;
  const uint32_t low = 1099087573U * (static_cast<uint32_t>(seed) ^ 0xaad26b49U);
  const uint32_t high = 2591861531U * (static_cast<uint32_t>(seed >> 32) ^ 0xf7dcefddU);
  Xorwow state{{123456789 + low, 362436069 ^ low, 521288629 + high, 88675123 ^ high, 5783321 + low},
               6615241 + high + low + kWeylStep * static_cast<uint32_t>(skipped)};
  Jump jump = Jump::single();
  for (int bit = 0; bit < kSubsequenceBits; ++bit, skipped >>= 1, jump = jump.doubled()) {
    if ((skipped & 1) != 0) state.shifted = jump(state.shifted);
  }
  std::vector<Xorwow> states;
  for (; states.size() < count; state.shifted = jump(state.shifted)) states.push_back(state);
  return states;
}

std::array<uint32_t, 4> philox(uint64_t seed, uint64_t subsequence, uint64_t place) {
  const auto low = [](uint64_t value) { return static_cast<uint32_t>(value); };
  const auto high = [](uint64_t value) { return static_cast<uint32_t>(value >> 32); };
  std::array words{low(place), high(place), low(subsequence), high(subsequence)};
  for (uint32_t round = 0; round < 10; ++round) {
    const uint64_t first = uint64_t{0xd2511f53} * words[0];
    const uint64_t second = uint64_t{0xcd9e8d57} * words[2];
    words = {high(second) ^ words[1] ^ (low(seed) + round * 0x9e3779b9U), low(second),
             high(first) ^ words[3] ^ (high(seed) + round * 0xbb67ae85U), low(first)};
  }
  return words;
}

}  // namespace warpglass::api::random
