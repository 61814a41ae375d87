#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "check/races/vector_clock.h"
#include "exec/memory.h"

namespace warpglass::check {

class Host;

/// A launch, copy or fill. They are numbered in the order in which they start.
struct WorkId {
  uint64_t stream = 0;
  uint64_t number = 0;
};

/// What is certain to have happened at some point of a stream or of the host, because of the order
/// of a stream, an event, a synchronisation or a flag, and whatever the timing of this run was.
/// A copy is free, and `add` costs only as much as the two differ, however many streams there are.
class Precedence {
 public:
  bool includes(WorkId work) const {
    return work.number < all_before_ || work.number < streams_.time_of(key_of(work));
  }
  /// The accesses of unfinished launches that flags have made known.
  const VectorClock& released() const { return released_; }

  /// Adds a piece of work, and all before it in its stream.
  void add(WorkId work) {
    streams_.join(VectorClock::of_warp(key_of(work), static_cast<Time>(work.number + 1)));
  }
  void add_released(const VectorClock& clock) { released_.join(clock); }
  void add_all_before(uint64_t number) { all_before_ = std::max(all_before_, number); }
  void add(const Precedence& other) {
    add_all_before(other.all_before_);
    streams_.join(other.streams_);
    released_.join(other.released_);
  }

 private:
  static Actor key_of(WorkId work) {
    return {static_cast<BlockSerial>(work.stream), Channel::Work, 0};
  }

  uint64_t all_before_ = 0;
  VectorClock streams_;
  VectorClock released_;
};

/// Where a piece of work stands among the rest.
struct WorkOrder {
  WorkId id;
  /// A launch adds what its threads learn from the flags of other work.
  Precedence after;
  /// What the host had waited for by then, which therefore also precedes all later work.
  Precedence settled;
  exec::CallStack submitted_by;
  /// Set for a launch that may start early. Until a thread has passed `griddepcontrol.wait`, only
  /// this precedes it, and not all of `after`.
  std::optional<Precedence> after_at_start;
  /// Null if the host's own accesses are not to be watched.
  Host* host = nullptr;
};

/// What an OpenCL kernel may do through one of its arguments, which is less than its allocation
/// allows for a sub-buffer and for a buffer that is only to be read or written.
struct BufferArgument {
  uint32_t parameter_offset = 0;
  uint64_t bytes = 0;
  bool may_read = true;
  bool may_write = true;
};

}  // namespace warpglass::check
