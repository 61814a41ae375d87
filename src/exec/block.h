#pragma once

#include <array>
#include <cstddef>
#include <map>
#include <vector>

#include "exec/address_map.h"
#include "exec/aligned_buffer.h"
#include "exec/cluster.h"
#include "exec/launch.h"
#include "exec/memory.h"
#include "exec/observer.h"
#include "exec/warp.h"

namespace warpglass::exec {

/// The allocation that a memory instruction touched last, which it will probably touch next.
struct Site {
  DeviceAddress address = 0;
  uint64_t loadable_bytes = 0;
  uint64_t storable_bytes = 0;
  std::byte* host = nullptr;
};

/// The state of one resident block. Make it once and `start` it for block after block.
/// Blocks of different clusters may be advanced on different threads.
class Block {
 public:
  static constexpr unsigned kBarriers = 16;

  /// Both arguments must outlive it.
  explicit Block(const Launch& launch, Observer* observer = nullptr);
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;

  /// Hands it, between two blocks, to another observer of the same kind.
  void pass_to(Observer& observer);

  /// `index` counts along x first; `unit` is what `%smid` reads. `slot` is its place among the
  /// unit's blocks, from which `%warpid` counts on.
  void start(uint64_t index, uint32_t unit, uint32_t slot = 0);

  /// For an engine that has run part of the block by itself: says where the lanes of a warp are
  /// now, in the kernel's own routine. Lanes that it leaves out have exited.
  struct Resumption {
    uint32_t position;
    LaneMask lanes;
  };
  void resume(unsigned warp, std::span<const Resumption> paths);

  /// Runs one warp until it has to stop. Throws a Fault, also if no warp can ever go on.
  WarpStatus advance(unsigned warp);
  /// Advances its warps in turn. True once it has finished; false if some yielded or paused, or
  /// if all wait for other blocks of the cluster.
  bool run();
  /// A bit for each warp that `run` would advance next.
  uint32_t warps_to_run() const;
  /// Whether a warp yielded, in the last `run`, because it may be waiting for another thread.
  bool is_polling() const { return is_polling_; }
  /// Whether a phase of one of its mbarriers ended in the last `run`, so that it is getting on.
  bool has_signalled() const { return has_signalled_; }
  void note_signal() { has_signalled_ = true; }
  bool finished() const { return live_warps_ == 0; }

  const Launch& launch() const { return launch_; }
  Observer* observer() const { return observer_; }
  uint64_t index() const { return index_; }
  const Dim3& position() const { return position_; }
  uint32_t unit() const { return unit_; }
  uint32_t slot() const { return slot_; }
  Cluster& cluster() const { return *cluster_; }
  unsigned rank() const { return rank_; }  ///< In its cluster.
  unsigned warp_count() const { return warps_.size(); }
  Warp& warp(unsigned index) { return warps_[index]; }
  /// `%tid` along one axis for the lanes of a warp.
  const uint32_t* thread_ids(unsigned warp, unsigned axis) {
    return reinterpret_cast<uint32_t*>(thread_ids_.data()) + size_t{warp * 3 + axis} * kWarpSize;
  }

  /// As on the hardware, a shared address is an offset plus this, which holds the block's rank.
  uint32_t shared_base() const { return rank_ << kSharedRankShift; }
  struct SharedPlace {
    Block& owner;
    uint64_t offset;
  };
  /// An access that cannot reach the cluster ignores the rank. An address with a rank that no block
  /// has comes back as it is, which is far out of bounds.
  SharedPlace locate_shared(uint64_t address, bool reaches_cluster);

  /// Offsets index this directly.
  std::byte* shared() { return shared_.data(); }
  /// The kernel's own part.
  uint32_t shared_start() const { return shared_start_; }
  uint32_t shared_end() const { return shared_end_; }
  /// The end of the hardware's unit of allocation.
  uint32_t padded_shared_end() const { return round_up(shared_end_, 128); }

  /// Where a thread's accesses just outside its stack go. They are forgotten when the block ends.
  std::byte* beside_stack(uint32_t thread, uint32_t address);

  const Site* sites() const { return sites_.data(); }
  Site& site(const Op& op) { return sites_[op.site]; }
  /// Points the instruction's site at the allocation around `address`. False if there is none.
  bool move_site(const Op& op, DeviceAddress address);
  /// Like `Memory::find`, but quick for the allocation that it found last.
  const Allocation* find_allocation(DeviceAddress address);
  /// After a kernel frees memory, so that this block's later accesses to it fault.
  void forget_allocation(DeviceAddress address);

 private:
  friend class Cluster;
  friend class Warp;

  struct Barrier {
    uint32_t arrived = 0;  ///< A bit for each warp.
    uint32_t waiting = 0;
    uint32_t arrivals = 0;
    uint32_t expected_arrivals = 0;  ///< Zero for every warp that has not exited.
    uint32_t true_count = 0;
    uint32_t thread_count = 0;
  };

  void release_if_complete(unsigned barrier);
  /// They look again whether they may pass, when they are next advanced.
  void wake_gated_warps();
  void retire(const Warp& warp);
  const AllocationRef* remember_allocation(DeviceAddress address);
  [[noreturn]] void report_deadlock();

  const Launch& launch_;
  Observer* observer_;
  bool counts_instructions_;
  bool lets_warps_catch_up_;
  bool is_polling_ = false;
  bool has_signalled_ = false;
  bool warps_are_at_start_ = false;
  uint64_t index_ = 0;
  Dim3 position_{0, 0, 0};
  uint32_t unit_ = 0;
  uint32_t slot_ = 0;
  uint32_t live_warps_ = 0;   ///< A bit for each warp.
  uint32_t stuck_warps_ = 0;  ///< Those that wait at a barrier or a gate.
  uint32_t gated_warps_ = 0;
  uint32_t cluster_arrivals_ = 0;  ///< Those that have arrived in the current phase.
  uint32_t cluster_releases_ = 0;  ///< Those whose phase is over, and that have yet to wait for it.
  unsigned rank_ = 0;
  Cluster own_cluster_;
  Cluster* cluster_ = nullptr;
  uint32_t shared_start_;
  uint32_t shared_end_;
  AlignedBuffer shared_;
  AlignedBuffer thread_ids_;
  std::vector<Warp> warps_;
  std::array<Barrier, kBarriers> barriers_;
  std::map<std::pair<uint32_t, uint32_t>, AlignedBuffer> beside_stacks_;
  std::vector<Site> sites_;
  std::vector<AllocationRef> site_owners_;
  std::array<AllocationRef, 8> recent_allocations_;
  size_t next_recent_ = 0;
};

}  // namespace warpglass::exec
