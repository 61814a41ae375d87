#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "support/units.h"

namespace warpglass::timing {

/// What a resident wave did with one cycle.
enum class Stall : uint8_t {
  Issued,
  NotSelected,
  Dependence,
  Memory,
  Shared,
  PipeBusy,
  MemoryQueue,
  Barrier,
  Branch,
  Fetch,
  Clause,
  Tokens,
  BulkCopy,  ///< For the copy engine, through a group or an mbarrier.
  Product,   ///< For asynchronous matrix products.
  Mbarrier,  ///< For other waves to arrive at one.
};
inline constexpr auto kStallNames = std::to_array<std::string_view>(
    {"issued", "not_selected", "dependence", "memory", "shared", "pipe_busy", "memory_queue",
     "barrier", "branch", "fetch", "clause", "tokens", "bulk_copy", "product", "mbarrier"});
inline constexpr size_t kStallKinds = kStallNames.size();

constexpr std::string_view name_of(Stall stall) { return kStallNames[static_cast<size_t>(stall)]; }

/// What a wave has done in a pipeline: made asynchronous products, or else fetched by bulk copies.
enum class Role : uint8_t { Other, Producer, Consumer };
inline constexpr auto kRoleNames =
    std::to_array<std::string_view>({"other", "producer", "consumer"});

/// Consecutive cycles that one wave spent in one way, on or before one instruction. Or else, the
/// time for which a copy or a product of that wave was in flight.
struct TimelineRun {
  unsigned wave = 0;  ///< Its number in the unit.
  Cycles start;
  Cycles length;
  Stall stall = Stall::Issued;
  unsigned ptx_line = 0;
  bool is_in_flight = false;
  uint32_t operation = 0;  ///< The one that the wave is to issue, or has started.
  uint64_t lanes = 0;      ///< That have reached it.
};

/// What the lanes of one warp touched in one access.
struct AccessSample {
  bool is_shared = false;
  bool is_store = false;
  unsigned bytes = 0;                                    ///< For each lane.
  unsigned cost = 0;                                     ///< Passes of the banks, or sectors.
  std::vector<std::pair<unsigned, uint64_t>> addresses;  ///< By lane.
};

/// What some warps did at one line of PTX.
struct LineSample {
  unsigned ptx_line = 0;
  std::vector<std::pair<uint32_t, unsigned>> masks;  ///< The lanes that ran it, and how often.
  AccessSample access;                               ///< The costliest, if it made any.
};

}  // namespace warpglass::timing
