// The instructions of Flow::Gate, at which a warp may have to wait for warps that are not at the
// same instruction: the two halves of the cluster's barrier, and `wgmma.wait_group`.

#include <algorithm>

#include "exec/block.h"
#include "exec/warp.h"

namespace warpglass::exec {

/// A product belongs to the whole warpgroup, so no warp sees it end before all four have issued it.
/// Pipelines rely on that: one thread gives a stage back for its whole warpgroup.
bool Warp::warpgroup_has_committed(int64_t groups) const {
  const unsigned first = index_ / kWarpgroupWarps * kWarpgroupWarps;
  const uint32_t members = block_->live_warps_ & ((1U << kWarpgroupWarps) - 1) << first;
  for (const unsigned member : each_lane(members)) {
    if (block_->warps_[member].committed_products_ < groups) return false;
  }
  return true;
}

void Warp::commit_products() {
  ++committed_products_;
  block_->wake_gated_warps();
}

bool Warp::is_held_at(const Op& gate) const {
  const ptx::Effects& effects = gate.instruction->effects();
  if (effects.kind == ptx::Class::AwaitGroup)
    return !warpgroup_has_committed(committed_products_ - gate.offset);
  return effects.signal == ptx::Signal::Wait && !has_lane(block_->cluster_releases_, index_);
}

/// Every live lane waits at a barrier or a gate, and the first at a gate. False if it is shut.
bool Warp::pass_gate() {
  const Op& op = *paths_.front().op;
  const uint32_t warp_bit = 1U << index_;
  if (is_held_at(op)) {
    block_->gated_warps_ |= warp_bit;
    block_->stuck_warps_ |= warp_bit;
    at_barrier_ = true;
    return false;
  }
  enter(*paths_.front().frame);
  LaneMask lanes = 0;
  for (Path& path : paths_) {
    if (path.op->instruction->mnemonic != op.instruction->mnemonic) continue;
    lanes |= path.lanes;
    ++path.op;
    path.state = Path::State::Ready;
  }
  active_ = lanes;
  const ptx::Effects& effects = op.instruction->effects();
  if (observer_ != nullptr) observer_->on_lanes_meet(*this, op, lanes);
  if (effects.signal == ptx::Signal::Arrive) {
    block_->cluster_arrivals_ |= warp_bit;
    block_->cluster_releases_ &= ~warp_bit;
    if (observer_ != nullptr) observer_->on_cluster_arrival(*this, op);
    block_->cluster_->end_phase_if_complete();
  } else if (effects.signal == ptx::Signal::Wait) {
    block_->cluster_releases_ &= ~warp_bit;
    catch_up_rank_ = 0;
    if (observer_ != nullptr) observer_->on_cluster_wait_passed(*this, op);
  }
  if (observer_ != nullptr) observer_->after_instruction(*this, op, lanes);
  return true;
}

}  // namespace warpglass::exec
