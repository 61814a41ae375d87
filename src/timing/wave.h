#pragma once

#include <array>

#include "timing/feed.h"

namespace warpglass::timing {

struct Scoreboard {
  Cycle ready = 0;      ///< As far as is known.
  uint32_t setter = 0;  ///< The last operation to set it.
  uint16_t answers_due = 0;
  Stall cause = Stall::Dependence;

  void delay_until(Cycle moment) { ready = std::max(ready, moment); }
};

/// A wave's asynchronous work.
struct Outstanding {
  std::array<Groups, machine::kGroups> groups;
  Completion::Ref awaited;  ///< By its next operation, once that is known.
};

/// The threads that issue together: one stream, or two on a machine with waves of 64. The members
/// are in the order of how often they are used, as a chip's waves do not fit in the host's cache.
struct Wave {
  /// What one of its streams touches in the current visit.
  struct Touched {
    const Footprint* footprints = nullptr;
    const LineAccess* lines = nullptr;  ///< All the stream's.
  };

  const machine::Operation* operation = nullptr;  ///< The next to issue; null between visits.
  const machine::Operation* end = nullptr;
  Scoreboard* scoreboards = nullptr;
  machine::ScoreboardSet unanswered_scoreboards = 0;
  Cycle last_issue = 0;
  Cycle ready = 0;        ///< As far as its own past goes; kNever while it waits for an event.
  Cycle entry = 0;        ///< The earliest that the current visit's first operation may issue.
  uint32_t blamed = 0;    ///< The operation that causes any wait until it is ready.
  uint32_t previous = 0;  ///< The operation that it issued last.
  Stall reason = Stall::Fetch;  ///< For that wait.
  Stall entry_reason = Stall::Fetch;
  Role role = Role::Other;
  uint8_t scheduler = 0;
  uint8_t position = 0;  ///< Among its scheduler's waves.
  uint8_t stream_count = 0;
  uint8_t visiting = 0;  ///< A bit for each stream that is in the current visit.
  bool is_suspended = false;
  bool ended_on_branch = false;
  uint16_t residence = 0;  ///< Its thread block's place in the unit.
  uint16_t first_stream = 0;
  uint16_t iterations_left = 0;          ///< Of a visit too short for the unrolled schedule.
  uint16_t access_offset = 0;            ///< Where the current iteration's footprints start.
  std::array<uint16_t, 2> footprints{};  ///< How many each stream has in the current visit.
  machine::BlockId block = machine::kNoBlock;
  Stream* streams = nullptr;  ///< Null once it has retired.
  Cycle fetched = 0;          ///< When the code of the current visit will all have arrived.
  std::array<Touched, 2> touched{};

  Cycle arrival = 0;      ///< At its last barrier.
  Cycle stores_done = 0;  ///< When its stores will have been read, so that its registers are free.
  Cycle shared_done = 0;  ///< When its shared-memory accesses will have left the queue.
  uint64_t lanes = 0;     ///< Of the current visit.
  // What it will probably read next. They are only for prefetching.
  const Footprint* next_footprint = nullptr;
  const LineAccess* next_line = nullptr;
  const Visit* next_visit = nullptr;
  std::array<uint32_t, 2> first_footprint{};
  std::unique_ptr<Outstanding> outstanding;  ///< Null until it has any.

  Outstanding& work() {
    if (!outstanding) outstanding = std::make_unique<Outstanding>();
    return *outstanding;
  }
  Groups& groups_of(machine::Group kind) { return work().groups[static_cast<size_t>(kind)]; }
};

}  // namespace warpglass::timing
