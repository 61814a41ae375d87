#pragma once

#include <algorithm>
#include <cstdint>

namespace warpglass::timing {

/// A moment, in shader clocks since the launch began. Durations that leave the layer are `Cycles`.
using Cycle = int64_t;
inline constexpr Cycle kNever = INT64_MAX / 4;
/// Units advance on their own for no longer than this.
inline constexpr Cycle kLongestQuantum = 1000;

/// Hardware that serves one request after another, each for a time that need not be whole.
class Resource {
 public:
  /// Queues a request and returns when its service starts.
  Cycle reserve(Cycle arrival, double duration) {
    const double start = std::max(free_at_, static_cast<double>(arrival));
    free_at_ = start + duration;
    busy_ += duration;
    return static_cast<Cycle>(start);
  }

  /// Keeps it idle until then.
  void hold_until(Cycle moment) { free_at_ = std::max(free_at_, static_cast<double>(moment)); }

  Cycle free_at() const { return static_cast<Cycle>(free_at_); }
  double busy() const { return busy_; }

 private:
  double free_at_ = 0;
  double busy_ = 0;
};

/// A fixed shuffle of bits, for spreading addresses over slices, sets and banks.
constexpr uint32_t scramble(uint32_t bits) {
  bits *= 0x9e3779b1U;
  bits ^= bits >> 15;
  bits *= 0x85ebca6bU;
  return bits ^ bits >> 13;
}

/// Deals indices to `bins` so that each aligned run of `bins` fills them all and no stride aliases.
constexpr uint32_t spread(uint32_t index, uint32_t bins) {
  const uint32_t rotation = uint64_t{scramble(index / bins)} * bins >> 32;
  const uint32_t bin = index % bins + rotation;
  return bin < bins ? bin : bin - bins;
}

}  // namespace warpglass::timing
