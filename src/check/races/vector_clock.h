#pragma once

#include <cstdint>
#include <memory>

#include "exec/lanes.h"

namespace warpglass::check {

/// Counts the synchronisations of one block, or the groups or phases of a channel.
using Time = uint32_t;
/// Numbers the blocks of all launches, from 1.
using BlockSerial = uint32_t;

/// Asynchronous work counts as done by a thread of its own, which others learn of by waiting.
enum class Channel : uint8_t {
  Threads,
  Copies,      ///< Each thread's `cp.async`.
  BulkReads,   ///< Each thread's bulk copies, which can be awaited one side at a time.
  BulkWrites,  ///< The other side.
  Products,    ///< Each warpgroup's `wgmma`.
  Mbarriers,   ///< The copies that count their bytes on each mbarrier.
  Work,        ///< Makes no access: to know of it is to know what preceded a launch or a copy.
};

/// Thirty-two threads of a channel.
struct Actor {
  BlockSerial block;
  Channel channel;
  unsigned warp;
};

/// For each thread, the time before which its accesses are known to have happened.
///
/// A grid has millions of threads, so this is an immutable tree over block, channel, warp and lane,
/// in which one node can speak for a whole warp or block. Clocks share their unchanged branches, so
/// a copy is free, and a join costs only as much as the two differ.
class VectorClock {
 public:
  VectorClock() = default;
  /// Of Channel::Threads.
  static VectorClock of_block(BlockSerial block, Time time);
  static VectorClock of_warp(Actor actor, Time time);
  static VectorClock of_lanes(Actor actor, exec::LaneMask lanes, Time time);

  bool is_empty() const { return root_ == nullptr; }
  /// What was said of the whole warp at once. Its lanes may each be known for longer.
  Time time_of(Actor actor) const;
  Time time_of(Actor actor, unsigned lane) const;
  void join(const VectorClock& other) {
    if (other.root_ != nullptr && other.root_ != root_) root_ = join(root_, other.root_);
  }
  bool operator==(const VectorClock&) const = default;

 private:
  struct Node;
  using Tree = std::shared_ptr<const Node>;

  explicit VectorClock(Tree root) : root_(std::move(root)) {}
  Time time_at(uint64_t key, unsigned least_height) const;
  static Tree leaf(unsigned height, uint64_t prefix, Time time);
  static Tree join(const Tree& a, const Tree& b);
  static Tree merge(const Tree& a, const Tree& b);

  Tree root_;
};

}  // namespace warpglass::check
