#pragma once

#include <array>
#include <atomic>
#include <cstddef>

#include "exec/block.h"
#include "exec/catch_up.h"

// What compiled code and the rest of Warpglass share. The code reads the members by their offsets.

namespace warpglass::native {

inline constexpr unsigned kMaxWarps = 32;

/// Between its turns a warp is at the start, finished, or at the stop numbered `state - 1`. The
/// Plan's barriers are counted first, and then its catch-ups.
inline constexpr uint32_t kAtStart = 0;
inline constexpr uint32_t kFinished = UINT32_MAX;

enum class Outcome : uint32_t { Finished, HandedOver, Stopped, Failed };

/// What is still to be added to a word of global memory. A word's address decides its place in a
/// table, from which the next that wants the place drives it out.
struct DeferredSum {
  uint32_t* total;
  uint32_t sum;
};
inline constexpr size_t kDeferredSums = 1024;

struct Context {
  /// Runs the instructions from `begin` to `end` on the warp's frame. False if one failed.
  bool (*interpret)(Context* context, uint32_t warp, uint32_t begin, uint32_t end,
                    exec::LaneMask lanes);
  /// As the warps leave a barrier: gives those that reduce their result, among the saved registers.
  void (*reduce)(Context* context);

  const std::byte* parameters;
  const uint64_t* launch_constants;
  const std::atomic<bool>* stop;
  const exec::Site* sites;
  const uint32_t* thread_ids;
  std::byte* shared;
  uint64_t shared_bytes;  ///< From `Plan::shared_start` on.
  std::array<uint32_t, 3> block_position;
  uint32_t stack_stride;
  /// After this many rounds of loops that may be waiting, the interpreter takes over: it can let
  /// other lanes, warps and blocks run meanwhile.
  uint32_t patience_rounds;
  std::array<std::byte*, kMaxWarps> frames;
  std::array<std::byte*, kMaxWarps> stacks;

  DeferredSum* deferred_sums;

  std::byte* saved;  ///< `Plan::saved_bytes` for each warp.
  std::array<uint32_t, kMaxWarps> states;
  std::array<exec::LaneMask, kMaxWarps> live;  ///< Of a warp at a stop.

  // Only if the Plan has catch-ups. The masks have a bit for each warp.
  uint32_t due;  ///< Those that have a turn in this round.
  std::array<uint32_t, exec::kMostCatchUpRanks + 1> giving_way;  ///< At each rank.

  // Where the code was, if it did not finish.
  uint32_t warp;
  uint32_t basic_block;
  exec::LaneMask* arrivals;  ///< For that basic block, and for each at which lanes may be waiting.

  alignas(64) std::array<exec::PerLane<uint64_t>, 4> scratch;
};

/// Runs one block of the grid.
using BlockFunction = Outcome (*)(Context* context);

}  // namespace warpglass::native
