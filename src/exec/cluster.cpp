#include "exec/cluster.h"

#include <algorithm>

#include "exec/block.h"

namespace warpglass::exec {

void Cluster::link(std::span<Block* const> blocks) {
  blocks_.assign(blocks.begin(), blocks.end());
  for (Block* block : blocks_) block->cluster_ = this;
}

bool Cluster::finished() const { return std::ranges::all_of(blocks_, &Block::finished); }

bool Cluster::is_stuck() const {
  return std::ranges::all_of(
      blocks_, [](const Block* block) { return block->stuck_warps_ == block->live_warps_; });
}

void Cluster::end_phase_if_complete() {
  bool has_begun = false;
  for (const Block* block : blocks_) {
    if ((block->live_warps_ & ~block->cluster_arrivals_) != 0) return;
    has_begun |= block->cluster_arrivals_ != 0;
  }
  if (!has_begun) return;
  for (Block* block : blocks_) {
    block->cluster_releases_ |= block->cluster_arrivals_;
    block->cluster_arrivals_ = 0;
    block->wake_gated_warps();
  }
  for (Block* block : blocks_) {
    if (block->observer_ != nullptr && !block->finished())
      block->observer_->on_cluster_phase_end(*block);
  }
}

}  // namespace warpglass::exec
