#pragma once

#include <atomic>
#include <deque>
#include <unordered_map>

#include "check/precedence.h"
#include "check/races/history.h"

namespace warpglass::check {

/// The launches of a process that the host has not yet waited for, and the order among them.
class Timeline {
 public:
  /// A launch, or a copy that may set a flag.
  struct Work {
    BlockSerial first_block = 0;
    WorkId id;
    Precedence after;
    exec::Dim3 grid;
    exec::Dim3 block;
    bool is_parent = false;  ///< It may launch kernels.
    unsigned device = 0;     ///< Of a launch.

    bool holds(BlockSerial serial) const { return serial - first_block < grid.count(); }
  };

  /// The reference holds until the host has waited for it.
  const Work& add(const WorkOrder& order, const exec::Launch& launch = {});
  /// Null only if the host has waited for it.
  const Work* work_of(BlockSerial block) const;
  /// For a record of a launch that it has not waited for.
  Event event_of(const Record& record, unsigned lane, const Sites& sites) const;

  /// Returns a clock, to know of which is to know of `precedence`. A launch has a few tokens.
  VectorClock make_token(const Work& work, unsigned number, const Precedence& precedence);
  /// Whether a clock holds a token for a precedence that includes this work.
  bool implies(const VectorClock& clock, WorkId work) const;
  /// A clock, with all that its tokens stand for.
  Precedence resolve(const VectorClock& clock) const;

 private:
  struct Token {
    Actor actor;
    Precedence precedence;
  };

  std::deque<Work> works_;
  std::deque<Token> tokens_;
  uint64_t next_block_ = 1;
  mutable std::atomic<const Work*> last_found_ = nullptr;
};

/// Where one launch stands on the timeline, and what its blocks tell each other and other work.
class LaunchOrder {
 public:
  LaunchOrder(Timeline& timeline, const exec::Launch& launch, WorkOrder& order);

  Timeline& timeline() const { return timeline_; }
  const Timeline::Work& work() const { return work_; }
  WorkOrder& order() const { return order_; }
  /// What precedes every thread from its start.
  const Precedence& after() const { return work_.after; }

  /// Each release that leaves the launch carries this, so that it passes on `after` too.
  const VectorClock& start_token();
  /// What `griddepcontrol.wait` acquires.
  const VectorClock& wait_token() const { return wait_token_; }

  bool share_cluster(BlockSerial a, BlockSerial b) const;

  /// An orphan is an access that its block did not release before it ended. Nothing else in the
  /// launch can come to follow it.
  bool is_orphan(const Record& record) const;
  void open(BlockSerial block) { last_releases_[block] = UINT32_MAX; }
  /// `last_release` is 0 if it made none.
  void close(BlockSerial block, Time last_release);

  /// What its threads have learnt from the flags of other work.
  VectorClock acquired;
  /// For its strong stores, by address: the barriers that lay behind each.
  std::unordered_map<uint64_t, VectorClock> barriers_passed;

 private:
  Timeline& timeline_;
  WorkOrder& order_;
  const Timeline::Work work_;
  exec::Dim3 cluster_;
  VectorClock start_token_;
  VectorClock wait_token_;
  std::unordered_map<BlockSerial, Time> last_releases_;
};

}  // namespace warpglass::check
