#pragma once

#include <array>
#include <vector>

#include "check/races/history.h"
#include "exec/block.h"

namespace warpglass::check {

/// Happens-before, as each thread of one block knows it. Barriers of the whole block or warp, by
/// far the most common kind of synchronisation, only move a number.
class BlockOrder {
 public:
  /// What some lanes have in common. A barrier pools all of it, since programs let one thread fence
  /// and another, behind a barrier, set the flag.
  struct Outlook {
    Knowledge known;
    /// By reach: what relaxed reads have seen, and a fence of that reach will acquire.
    std::array<Knowledge, kSystemReach> observed;
    /// By reach: what the last fence has readied for a relaxed write to release,
    std::array<Knowledge, kSystemReach + 1> fenced;
    /// besides each lane's own accesses before this time.
    std::array<Time, kSystemReach + 1> fence_times{};

    void join(const Outlook& other);
  };

  explicit BlockOrder(unsigned warps) : warps_(warps) {}
  void start(BlockSerial serial, const VectorClock& known_to_all);

  BlockSerial serial() const { return serial_; }
  Time now() const { return now_; }
  Time tick();
  /// When the whole block last met, as far as shared or global memory can tell.
  Time barrier_time(bool is_shared) const { return is_shared ? shared_barrier_ : global_barrier_; }

  /// Whether all of a record happens before what any of `lanes` does next. It is quick, and may say
  /// no where `orders` would say yes for every pair of lanes.
  bool orders_whole(const Record& earlier, bool is_shared, unsigned warp,
                    exec::LaneMask lanes) const {
    if (earlier.block == serial_ && !earlier.is_asynchronous()) {
      if (earlier.time < barrier_time(is_shared)) return true;
      if (earlier.warp == warp && earlier.time < warps_[warp].meeting_time) return true;
    }
    return !is_plain_ && is_known_to_all(earlier, warp, lanes);
  }
  /// For one lane of a record that `orders_whole` has turned down.
  bool orders(const Record& earlier, unsigned its_lane, unsigned warp, unsigned lane) const;
  const Knowledge& knowledge_of(unsigned warp, unsigned lane) const;
  /// What any thread of the block knows through clocks.
  VectorClock pooled_knowledge() const;

  void synchronise_lanes(const exec::Warp& warp, exec::LaneMask lanes);
  void synchronise_block(ptx::Fenced fenced);
  /// For the barriers of some warps and of a cluster: one warp's arrival, and its departure.
  Outlook bring(const exec::Warp& warp);
  void take(unsigned warp, const Outlook& outlook);

  /// All that these lanes have done or know of.
  Knowledge snapshot(unsigned warp, exec::LaneMask lanes);
  /// What a relaxed write by these lanes passes on, because of earlier fences.
  Knowledge fenced(unsigned warp, exec::LaneMask lanes, Reach reach) const;
  bool has_fenced() const { return has_fenced_; }

  void acquire(const exec::Warp& warp, exec::LaneMask lanes, const Knowledge& knowledge);
  /// A relaxed read acquires only at the next fence that reaches the writer.
  void observe(const exec::Warp& warp, exec::LaneMask lanes, Reach reach,
               const Knowledge& knowledge);
  void fence(unsigned warp, exec::LaneMask lanes, const ptx::Effects& fence);
  void fence_proxy(const exec::Warp& warp, exec::LaneMask lanes, ptx::Space space);

 private:
  struct Group : Outlook {
    exec::LaneMask lanes = exec::kAllLanes;
  };
  struct Warp {
    Time meeting_time = 0;  ///< When all its lanes last met.
    /// Every lane is in one.
    std::vector<Group> groups = std::vector<Group>(1);
  };

  bool is_known_to_all(const Record& earlier, unsigned warp, exec::LaneMask lanes) const;
  /// What barriers have told the whole warp.
  VectorClock barriers_of(unsigned warp) const;
  /// Visits the groups of these lanes, having split those that hold others too.
  template <class Visit>
  void change(unsigned warp, exec::LaneMask lanes, Visit visit);
  Outlook pool(unsigned warp, exec::LaneMask lanes) const;

  BlockSerial serial_ = 0;
  Time now_ = 0;
  Time shared_barrier_ = 0;
  Time global_barrier_ = 0;
  bool is_plain_ = true;  ///< No group holds anything.
  bool has_fenced_ = false;
  std::vector<Warp> warps_;
};

}  // namespace warpglass::check
