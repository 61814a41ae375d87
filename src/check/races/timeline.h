#pragma once

#include <deque>
#include <unordered_map>

#include "check/races/block_order.h"
#include "check/shadow.h"

namespace warpglass::check {

/// What the last release to a location passed on.
struct Flag {
  Released released;
  BlockSerial block = 0;  ///< To which `released.to_block` applies.
};

/// The launches and host accesses of a process, and the order among them.
class Timeline {
 public:
  struct Launch {
    BlockSerial first_block = 0;
    WorkId work;
    exec::Dim3 grid;
    exec::Dim3 block;
  };

  /// All that belongs to the current launch alone.
  struct Running {
    Launch launch;
    WorkOrder order;
    BlockSerial first_concurrent_block = 1;
    std::unordered_map<uint64_t, VectorClock> barriers_passed;
  };

  /// Makes it the current launch.
  void start_launch(const exec::Launch& launch, const WorkOrder& order);
  const Launch& current() const { return current_; }
  bool is_of_current(BlockSerial block) const {
    return block - current_.first_block < current_.grid.count();
  }
  /// Sets the current launch aside, so that another can start before it goes on.
  Running suspend();
  void resume(Running running);

  /// Every block with a lower serial belongs to a launch that precedes the current one.
  BlockSerial first_concurrent_block() const { return first_concurrent_block_; }
  /// For a block of an earlier launch.
  bool precedes_current(BlockSerial block) const { return precedes(block, order_.after); }
  /// For a block that does not.
  const Launch& launch_of(BlockSerial block) const;
  Event event_of(const Stamp& stamp, const Sites& sites) const;

  /// Call before the current launch accesses an allocation.
  void prepare(AllocationHistory& history) const {
    if (history.prepared_for != order_.id.number) [[unlikely]]
      prepare_anew(history);
  }

  /// Reports the races of a copy, a fill or a library call, and records it.
  void access_from_host(Shadow& shadow, const HostAccess& access, const WorkOrder& order,
                        const Sites& sites, Findings& findings) const;

  /// The flags in global memory, by address.
  std::unordered_map<uint64_t, Flag> flags;
  /// For this launch's strong stores, by address: the barriers that lay behind each.
  std::unordered_map<uint64_t, VectorClock> barriers_passed;

 private:
  bool precedes(BlockSerial block, const Precedence& precedence) const;
  void prepare_anew(AllocationHistory& history) const;
  std::optional<Stamp> find_concurrent_kernel_access(AllocationHistory& history,
                                                     const HostAccess& access,
                                                     const Precedence& after,
                                                     const Sites& sites) const;

  std::deque<Launch> launches_;  ///< From the first that the host has not waited for.
  /// The same, stream by stream.
  std::map<uint64_t, std::deque<Launch>> by_stream_;
  Launch current_;
  WorkOrder order_;
  uint64_t next_block_ = 1;
  BlockSerial first_concurrent_block_ = 1;
};

Finding race_between_streams(Event later, Event earlier, const Shadow& shadow, uint64_t offset);

}  // namespace warpglass::check
