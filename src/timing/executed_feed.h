#pragma once

#include <map>

#include "exec/block.h"
#include "timing/feed.h"
#include "timing/footprints.h"
#include "timing/watchlist.h"

namespace warpglass::timing {

/// What the feeds of one pass through a launch share.
struct Execution {
  /// `epoch` is what the clock reads as the launch begins.
  Execution(const LaunchContext& context, const exec::Launch& launch, Cycle epoch,
            unsigned threads);

  struct alignas(64) PerThread {
    std::unique_ptr<exec::Block> block;  ///< Lent to one feed after another, so it stays cached.
    BankMemo banks;
  };

  const exec::Launch& launch;
  const Cycle epoch;
  const Watchlist watchlist;
  /// Nothing that a block does depends on when it does it, so it may run far ahead of its timing.
  const bool is_timeless;
  std::vector<PerThread> threads;
};

/// Runs one resident block ahead of its timing, and records what its warps do.
class ExecutedFeed final : public Feed, private exec::Observer {
 public:
  ExecutedFeed(const LaunchContext& context, Execution& execution, uint32_t number,
               std::pmr::memory_resource* memory);

  void start(uint64_t block, uint32_t unit) override;
  void link(std::span<Feed* const> feeds) override;
  Supply supply(size_t index, Cycle now, UnitCounts& counts) override;

 private:
  /// A block of a timeless launch first runs Ahead, as far as it may, and only then if need be warp
  /// by warp.
  enum class Stage : uint8_t { Due, Ahead, Running, Recorded };

  /// One use of a barrier.
  struct Meeting {
    unsigned absent = 0;     ///< Streams whose arrival has been executed but not yet timed.
    bool is_closed = false;  ///< The executor has released it, so no more will be added.
    Cycle latest = 0;
  };

  /// Those of one mbarrier, or of a cluster's barrier.
  struct Phases {
    Completion::Ref current = std::make_shared<Completion>();
    Completion::Ref last;
  };

  struct Cluster {
    exec::Cluster blocks;
    Phases phases;
    uint64_t ended_phases = 0;
  };

  /// Where a warp's recording stands between two calls of the executor.
  struct Progress {
    /// Not 0 if it has given way. Its last visit may then be incomplete, and cannot be timed yet.
    uint8_t rank = 0;
    machine::BlockId block = machine::kNoBlock;  ///< That it gave way in.
    bool awaits_its_time = false;    ///< It has paused before a block that must not run early.
    const exec::Op* wait = nullptr;  ///< If it has paused before one that may suspend it.
    Cycle deadline = 0;              ///< Set once that has.
  };

  // Running: executed_feed.cpp
  bool lets_warps_catch_up() const override { return true; }
  const uint8_t* quiet_ops(uint32_t routine) const override;
  bool pause_before(exec::Warp& warp, const exec::Op& op) override;
  void before_instruction(exec::Warp& warp, const exec::Op& op, exec::LaneMask active,
                          exec::LaneMask executing) override;
  exec::LaneMask on_access(exec::Warp& warp, const exec::Op& op,
                           const exec::Access& access) override;
  bool on_range_access(exec::Warp& warp, const exec::Op& op,
                       const exec::RangeAccess& access) override;
  std::optional<Cycles> clock(exec::Warp& warp) override;

  exec::Observer* as_observer() { return this; }
  const machine::Site& site_of(const exec::Op& op) const {
    return program_.map.at(op.routine, op.position);
  }
  std::span<Stream> streams_of(unsigned warp);
  /// The index of the instruction's footprint in the visit that is being recorded, if it has one.
  std::optional<uint32_t> footprint_of(const Stream& stream, const machine::Site& site,
                                       exec::LaneMask lanes) const;
  void start_execution();
  void run_ahead();
  bool has_live_lanes(unsigned warp, const Stream& stream) const;
  exec::WarpStatus advance(size_t index);
  exec::WarpStatus run_warp(unsigned warp, Stream* wanted);
  void let_others_catch_up(unsigned leader);
  void begin_visit(unsigned warp, machine::BlockId id, exec::LaneMask active);
  void visit_slow_path(const exec::Warp& warp, const exec::Op& op, exec::LaneMask executing);
  bool is_relieved(unsigned warp, machine::BlockId id, exec::LaneMask active);
  void require_kept(bool is_kept) const;
  static Visit& add_visit(Stream& stream, machine::BlockId block);

  // Barriers and phases: executed_waits.cpp
  void on_barrier_arrival(exec::Warp& warp, const exec::Op& op, unsigned barrier) override;
  void on_barrier_release(exec::Block& block, unsigned barrier, uint32_t arrived,
                          uint32_t released) override;
  void on_mbarrier(exec::Warp& warp, const exec::Op& op, const exec::MbarrierEvent& event) override;
  void on_cluster_arrival(exec::Warp& warp, const exec::Op& op) override;
  void on_cluster_phase_end(exec::Block& block) override;
  void on_cluster_wait_passed(exec::Warp& warp, const exec::Op& op) override;
  void arrive(uint32_t index, const Visit& visit);
  void release_if_complete(uint32_t meeting);
  void add_signal(exec::Warp& warp, const exec::Op& op, exec::LaneMask lanes, Signal signal);
  static void end_phase(Phases& phases);
  void wake_sleepers();
  bool suspends(unsigned warp);

  const gpu::Description& gpu_;
  const machine::Program& program_;
  Journal* const journal_;
  const Relief* const relief_;
  LineSampler* const sampler_;
  Execution& execution_;
  const uint32_t number_;
  uint32_t unit_ = 0;
  uint64_t index_ = 0;  ///< Of the block, in the grid.
  Stage stage_ = Stage::Due;
  std::unique_ptr<exec::Block> block_;  ///< It is this block's state only until that is Recorded.
  FootprintRecorder recorder_;
  unsigned streams_per_warp_;
  std::pmr::vector<Progress> progress_;    ///< For each warp.
  std::vector<unsigned> ungrouped_lanes_;  ///< For each machine block, if lanes are regrouped.

  // While a warp advances.
  UnitCounts* counts_ = nullptr;
  Stream* wanted_ = nullptr;  ///< Null if it only catches up with another.
  Cycle now_ = 0;
  machine::BlockId visited_ = machine::kNoBlock;
  size_t recorded_ = 0;  ///< Machine operations.

  std::array<uint32_t, exec::Block::kBarriers> open_meetings_{};
  std::pmr::vector<Meeting> meetings_;
  std::pmr::vector<uint32_t> spare_meetings_;
  std::map<uint32_t, Phases> mbarriers_;  ///< By address.
  std::shared_ptr<Cluster> cluster_;
  uint64_t cluster_phases_seen_ = 0;
  std::vector<unsigned> sleepers_;  ///< Suspended warps.
};

}  // namespace warpglass::timing
