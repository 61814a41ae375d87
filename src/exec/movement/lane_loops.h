#pragma once

#include "exec/lanewise.h"

namespace warpglass::exec::movement {

/// Copies of a handler for each instruction set.
template <Handler kBody>
struct Versions {
  [[gnu::flatten]] static void portable(Warp& warp, const Op& op, LaneMask lanes) {
    kBody(warp, op, lanes);
  }
#ifdef __x86_64__
  [[WARPGLASS_AVX2, gnu::flatten]] static void avx2(Warp& warp, const Op& op, LaneMask lanes) {
    kBody(warp, op, lanes);
  }
  [[WARPGLASS_AVX512, gnu::flatten]] static void avx512(Warp& warp, const Op& op, LaneMask lanes) {
    kBody(warp, op, lanes);
  }
#endif
};

template <Handler kBody>
Handler for_this_host() {
#ifdef __x86_64__
  if (vector_path() == VectorPath::Avx512) return Versions<kBody>::avx512;
  if (vector_path() == VectorPath::Avx2) return Versions<kBody>::avx2;
#endif
  return Versions<kBody>::portable;
}

/// All ones if the lane is in the mask, in a form that vectorises.
template <class T>
T lane_flag(LaneMask lanes, unsigned lane) {
  return -static_cast<T>((lanes & lanewise_detail::kLaneBits[lane]) != 0);
}

/// Sets `lanes` of a register to `value(lane)`, which must be harmless for every lane.
template <class T, class Value>
void write_lanes(T* results, LaneMask lanes, const Value& value) {
  if (lanes == kAllLanes) {
#pragma GCC ivdep
    for (unsigned lane = 0; lane < kWarpSize; ++lane) results[lane] = value(lane);
    return;
  }
#pragma GCC ivdep
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    const T written = lane_flag<T>(lanes, lane);
    results[lane] = (static_cast<T>(value(lane)) & written) | (results[lane] & ~written);
  }
}

/// Gives `lanes` of the op's first slot, of either width, the same value.
inline void broadcast(const Warp& warp, const Op& op, LaneMask lanes, uint64_t value) {
  if (op.widths[0] == Width::Bits64) {
    write_lanes(warp.lanes<uint64_t>(op.slots[0]), lanes, [value](unsigned) { return value; });
  } else {
    write_lanes(warp.lanes<uint32_t>(op.slots[0]), lanes,
                [value](unsigned) { return static_cast<uint32_t>(value); });
  }
}

/// One lane of an integer operand of either width.
inline uint64_t read_lane(const Warp& warp, const Op& op, size_t slot, unsigned lane) {
  if (op.widths[slot] == Width::Bits64) return warp.lanes<uint64_t>(op.slots[slot])[lane];
  return warp.lanes<uint32_t>(op.slots[slot])[lane];
}

inline void write_lane(const Warp& warp, const Op& op, size_t slot, unsigned lane, uint64_t value) {
  if (op.widths[slot] == Width::Bits64) {
    warp.lanes<uint64_t>(op.slots[slot])[lane] = value;
  } else {
    warp.lanes<uint32_t>(op.slots[slot])[lane] = value;
  }
}

/// The bytes of one lane of an operand that is not a predicate.
inline std::byte* lane_storage(const Warp& warp, const Op& op, size_t slot, unsigned lane) {
  return warp.lanes<std::byte>(op.slots[slot]) + lane * lane_bytes(op.widths[slot]);
}

}  // namespace warpglass::exec::movement
