#pragma once

#include <span>
#include <vector>

namespace warpglass::exec {

class Block;

/// Links blocks that share their shared memory and a barrier. It does not own them.
///
/// A Block starts out as a cluster of its own. For a launch with larger ones, link the blocks,
/// start every one of them with `Launch::block_at`, and only then advance them, all on one thread.
/// A block that has finished may still be reached, so none may be started anew or destroyed until
/// the whole cluster has finished.
class Cluster {
 public:
  Cluster() = default;
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;

  /// The blocks are in the order of their ranks. It may be called again, for the next cluster.
  void link(std::span<Block* const> blocks);

  std::span<Block* const> blocks() const { return blocks_; }
  bool finished() const;

 private:
  friend class Block;
  friend class Warp;

  /// Ends the barrier's phase if every warp has arrived or exited.
  void end_phase_if_complete();
  /// Whether no warp of any block can go on.
  bool is_stuck() const;

  std::vector<Block*> blocks_;
};

}  // namespace warpglass::exec
