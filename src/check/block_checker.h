#pragma once

#include "check/launch_context.h"

namespace warpglass::check {

/// The events that a checker may ask for, by having a public function of the same name. They are
/// those of `exec::Observer`, but a checker sees only the accesses that are really made, and each
/// with its shadow. `BlockObserver` makes one of each checker, from the LaunchContext, for each
/// block that is resident, and calls it directly, so an event that nobody wants costs nothing.
struct BlockChecker {
  /// Whether it needs the instructions that only compute registers. The answer may change with any
  /// other instruction of the warp.
  bool follows_arithmetic(const exec::Warp& /*warp*/) const { return false; }

  void on_block_start(exec::Block& /*block*/) {}
  void on_block_end(exec::Block& /*block*/) {}
  void before_instruction(exec::Warp& /*warp*/, const exec::Op& /*op*/, exec::LaneMask /*active*/,
                          exec::LaneMask /*executing*/) {}
  void after_instruction(exec::Warp& /*warp*/, const exec::Op& /*op*/, exec::LaneMask /*lanes*/) {}
  void on_access(exec::Warp& /*warp*/, const exec::Op& /*op*/, const ValidAccess& /*access*/) {}
  void on_range_access(exec::Warp& /*warp*/, const exec::Op& /*op*/,
                       const ValidRanges& /*access*/) {}
  void on_mbarrier(exec::Warp& /*warp*/, const exec::Op& /*op*/,
                   const exec::MbarrierEvent& /*event*/) {}
  void on_lanes_meet(exec::Warp& /*warp*/, const exec::Op& /*op*/, exec::LaneMask /*lanes*/) {}
  void on_barrier_arrival(exec::Warp& /*warp*/, const exec::Op& /*op*/, unsigned /*barrier*/) {}
  void on_barrier_release(exec::Block& /*block*/, unsigned /*barrier*/, uint32_t /*arrived*/,
                          uint32_t /*released*/) {}
  void on_cluster_arrival(exec::Warp& /*warp*/, const exec::Op& /*op*/) {}
  void on_cluster_phase_end(exec::Block& /*block*/) {}
  void on_cluster_wait_passed(exec::Warp& /*warp*/, const exec::Op& /*op*/) {}
  void on_call(exec::Warp& /*warp*/, const exec::Op& /*call*/, exec::LaneMask /*lanes*/) {}
  void on_return(exec::Warp& /*warp*/, const exec::Op& /*call*/, exec::LaneMask /*lanes*/) {}
};

/// Lets the checker of one block find that of another in its cluster.
template <class Checker>
class Peers {
 public:
  void add(const exec::Block& block, Checker& checker) { checkers_[&block] = &checker; }
  Checker& of(const exec::Block& block) const { return *checkers_.at(&block); }

 private:
  std::unordered_map<const exec::Block*, Checker*> checkers_;
};

}  // namespace warpglass::check
