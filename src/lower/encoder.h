#pragma once

#include <vector>

#include "lower/nodes.h"

namespace warpglass::lower {

/// Appends the scheduled spans of one routine to a program, turning dependences into delays
/// where latencies are fixed and into scoreboards where they are not.
class Encoder {
 public:
  /// Nodes name registers below `register_ids`, and each thread has `registers`.
  Encoder(const gpu::Description& gpu, size_t register_ids, unsigned registers, Program& program);

  machine::Schedule encode(const std::vector<Node>& nodes, const std::vector<Placement>& order);
  /// Records that a register left a span as a copy of another.
  void add_copy(ptx::RegisterId copy, ptx::RegisterId original);
  /// Makes the readers of registers wait for the scoreboards that other spans set for them.
  void finish();

 private:
  uint8_t take_scoreboard(const Node& node, size_t first_use, size_t place);
  uint8_t share_counter(size_t first_use, size_t place);
  void charge_register_reads(const Node& node, const Node* previous, Operation& operation);

  const gpu::Description& gpu_;
  Program& program_;
  unsigned block_scoreboards_;
  double owed_cycles_ = 0;  ///< Parts of cycles that reading registers has cost.
  unsigned block_scoreboards_taken_ = 0;
  std::vector<size_t> counter_awaited_at_;  ///< The place in the schedule, for each counter.
  unsigned lasting_scoreboards_taken_ = 0;
  std::vector<machine::ScoreboardSet> scoreboards_of_register_;
  std::vector<std::pair<ptx::RegisterId, ptx::RegisterId>> copies_;
  std::vector<std::pair<uint32_t, ptx::RegisterId>> imports_;  ///< (operation, register)
};

}  // namespace warpglass::lower
