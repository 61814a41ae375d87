#pragma once

#include <optional>
#include <span>

#include "exec/lanes.h"
#include "exec/op.h"
#include "support/units.h"

namespace warpglass::exec {

class Block;
class Warp;

enum class AccessKind : uint8_t { Load, Store, Atomic };

/// The lanes of one instruction that touch one state space. An instruction may make several.
struct Access {
  /// Never Generic. Global and Const addresses are DeviceAddresses; Local and Argument addresses
  /// are offsets in each thread's own stack.
  ptx::Space space;
  AccessKind kind;
  uint32_t bytes;  ///< For each lane.
  LaneMask lanes;
  const PerLane<uint64_t>& addresses;
  /// Set if it is the shared memory of another block of the cluster. Addresses are offsets in it.
  Block* owner = nullptr;
  /// Set if it is known that all 32 addresses are this far apart, which is 0 or `bytes`.
  std::optional<uint32_t> stride;
};

struct Range {
  uint64_t address;
  uint64_t bytes;
};

/// One side of a bulk or tensor copy, or an operand of a product that lies in shared memory.
struct RangeAccess {
  ptx::Space space;  ///< Global or Shared.
  AccessKind kind;
  unsigned lane;  ///< The one that issued it.
  std::span<const Range> ranges;
  Block* owner = nullptr;  ///< As in Access.
  /// It is the read of the tensor map itself, which may also lie among the parameters.
  bool is_tensor_map = false;
};

/// What some lanes have done to one mbarrier.
struct MbarrierEvent {
  Block& owner;
  uint32_t address;  ///< In the owner's shared memory.
  ptx::Signal signal;
  LaneMask lanes;
  /// A test has found that the last phase is over; anything else has ended the current one.
  bool is_phase_over;
};

/// Watches the blocks that it is given to. Timing and every checker are observers; a block without
/// one runs on a path that has none of these calls.
class Observer {
 public:
  virtual ~Observer() = default;

  virtual void on_block_start(Block& /*block*/) {}
  virtual void on_block_end(Block& /*block*/) {}

  /// Whether `Block::advance` is to return GaveWay where a warp lets the others catch up.
  virtual bool lets_warps_catch_up() const { return false; }

  /// Null, or a flag for each op of the routine. Of those that are set, it is told only what they
  /// do to memory, barriers and calls.
  virtual const uint8_t* quiet_ops(uint32_t /*routine*/) const { return nullptr; }

  /// True makes `Block::advance` return Paused with `op` still to run. The next `advance` of that
  /// warp runs it without asking again.
  virtual bool pause_before(Warp& /*warp*/, const Op& /*op*/) { return false; }

  /// `active` lanes reached the instruction; `executing` are those whose guard holds, perhaps none.
  virtual void before_instruction(Warp& /*warp*/, const Op& /*op*/, LaneMask /*active*/,
                                  LaneMask /*executing*/) {}
  /// After a handler has run: at once for Flow::Next, and when its lanes have met for a Collective.
  virtual void after_instruction(Warp& /*warp*/, const Op& /*op*/, LaneMask /*executing*/) {}

  /// Called before the access is checked or made. Returns the lanes that are to make it: the others
  /// load zeros and store nothing.
  virtual LaneMask on_access(Warp& /*warp*/, const Op& /*op*/, const Access& access) {
    return access.lanes;
  }

  /// Called before the ranges are checked or touched; false leaves the whole transfer out. By
  /// default it shows them to `on_access`, 16 bytes to a lane.
  virtual bool on_range_access(Warp& warp, const Op& op, const RangeAccess& access);
  /// Follows the accesses that the event stands for, and those of a copy that it completes.
  virtual void on_mbarrier(Warp& /*warp*/, const Op& /*op*/, const MbarrierEvent& /*event*/) {}

  /// `lanes` have met at Collective instructions, of which `op` is one. If their mask names live
  /// lanes that wait elsewhere and so can never come, they go ahead without those.
  virtual void on_lanes_meet(Warp& /*warp*/, const Op& /*op*/, LaneMask /*lanes*/) {}
  /// All the live lanes of the warp have reached the barrier.
  virtual void on_barrier_arrival(Warp& /*warp*/, const Op& /*op*/, unsigned /*barrier*/) {}
  /// `arrived` and `released` have a bit for each warp; `bar.arrive` is in the first only.
  virtual void on_barrier_release(Block& /*block*/, unsigned /*barrier*/, uint32_t /*arrived*/,
                                  uint32_t /*released*/) {}

  // The cluster's barrier. Like any Flow::Gate, its instructions also get `on_lanes_meet` and
  // `after_instruction`, once the warp is let through.
  virtual void on_cluster_arrival(Warp& /*warp*/, const Op& /*op*/) {}
  /// Every warp of the cluster has arrived or exited. Each block that is still running is told.
  virtual void on_cluster_phase_end(Block& /*block*/) {}
  virtual void on_cluster_wait_passed(Warp& /*warp*/, const Op& /*op*/) {}

  /// `warp.frame()` is the callee's, with the arguments in place.
  virtual void on_call(Warp& /*warp*/, const Op& /*call*/, LaneMask /*lanes*/) {}
  /// `warp.frame()` is still the callee's.
  virtual void on_return(Warp& /*warp*/, const Op& /*call*/, LaneMask /*lanes*/) {}

  /// What `%clock` reads. By default it follows the host's time.
  virtual std::optional<Cycles> clock(Warp& /*warp*/) { return std::nullopt; }
};

}  // namespace warpglass::exec
