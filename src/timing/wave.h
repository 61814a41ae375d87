#pragma once

#include <array>

#include "timing/feed.h"

namespace warpglass::timing {

struct Scoreboard {
  Cycle ready : 48 = 0;  ///< As far as is known.
  int64_t answers_due : 16 = 0;

  void delay_until(Cycle moment) { ready = std::max<Cycle>(ready, moment); }
};

/// The threads that issue together: one stream, or two on a machine with waves of 64.
struct Wave {
  const machine::Operation* operation = nullptr;  ///< The next to issue; null between visits.
  const machine::Operation* end = nullptr;
  Cycle last_issue = 0;
  Cycle ready = 0;  ///< As far as its own past goes; kNever while it waits for an event.
  Stall reason = Stall::Fetch;  ///< For any wait until then.
  uint32_t blamed = 0;          ///< The operation that causes it.
  uint32_t previous = 0;        ///< The operation that it issued last.
  uint8_t scheduler = 0;
  uint8_t position = 0;  ///< Among its scheduler's waves.
  uint8_t stream_count = 0;
  uint8_t visiting = 0;  ///< A bit for each stream that is in the current visit.
  Role role = Role::Other;
  bool is_suspended = false;
  bool ended_on_branch = false;
  uint16_t residence = 0;  ///< Its thread block's place in the unit.
  uint16_t first_stream = 0;
  uint16_t iterations_left = 0;  ///< Of a visit too short for the unrolled schedule.
  uint16_t access_offset = 0;    ///< Where the current iteration's footprints start.
  machine::BlockId block = machine::kNoBlock;
  uint64_t lanes = 0;  ///< Of the current visit.
  std::array<const Stream*, 2> streams{};
  std::array<uint32_t, 2> first_footprint{};
  std::array<uint16_t, 2> footprints{};  ///< How many each stream has in the current visit.

  Cycle entry = 0;  ///< The earliest that the current visit's first operation may issue.
  Stall entry_reason = Stall::Fetch;
  Cycle fetched = 0;      ///< When the code of the current visit will all have arrived.
  Cycle arrival = 0;      ///< At its last barrier.
  Cycle stores_done = 0;  ///< When its stores will have been read, so that its registers are free.
  Cycle shared_done = 0;  ///< When its shared-memory accesses will have left the queue.

  machine::ScoreboardSet unanswered_scoreboards = 0;
  machine::ScoreboardSet memory_scoreboards = 0;
  machine::ScoreboardSet shared_scoreboards = 0;
  std::array<Scoreboard, machine::kScoreboards> scoreboards{};
  std::array<uint32_t, machine::kScoreboards> setters{};  ///< The last operation to set each.

  std::array<Groups, machine::kGroups> groups;
  Completion::Ref awaited;  ///< By its next operation, once that is known.

  Groups& groups_of(machine::Group kind) { return groups[static_cast<size_t>(kind)]; }
};

}  // namespace warpglass::timing
