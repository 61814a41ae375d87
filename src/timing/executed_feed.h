#pragma once

#include <map>

#include "exec/block.h"
#include "timing/feed.h"
#include "timing/footprints.h"

namespace warpglass::timing {

/// Runs one resident block a little ahead of its timing, and records what its warps do.
class ExecutedFeed final : public Feed, private exec::Observer {
 public:
  /// `epoch` is what the clock reads as the launch begins.
  ExecutedFeed(const LaunchContext& context, const exec::Launch& launch, Cycle epoch,
               uint32_t number);

  void start(uint64_t block, uint32_t unit) override;
  void link(std::span<Feed* const> feeds) override;
  Supply supply(size_t index, Cycle now, UnitCounts& counts) override;

 private:
  /// One use of a barrier.
  struct Meeting {
    unsigned absent = 0;     ///< Streams whose arrival has been executed but not yet timed.
    bool is_closed = false;  ///< The executor has released it, so no more will be added.
    Cycle latest = 0;
    std::vector<uint32_t> waiting;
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
  bool pause_before(exec::Warp& warp, const exec::Op& op) override;
  void before_instruction(exec::Warp& warp, const exec::Op& op, exec::LaneMask active,
                          exec::LaneMask executing) override;
  exec::LaneMask on_access(exec::Warp& warp, const exec::Op& op,
                           const exec::Access& access) override;
  bool on_range_access(exec::Warp& warp, const exec::Op& op,
                       const exec::RangeAccess& access) override;
  std::optional<Cycles> clock(exec::Warp& warp) override;

  const machine::Site& site_of(const exec::Op& op) const {
    return program_.map.at(op.routine, op.position);
  }
  std::span<Stream> streams_of(unsigned warp);
  /// The index of the instruction's footprint in the visit that is being recorded, if it has one.
  std::optional<uint32_t> footprint_of(const Stream& stream, const machine::Site& site,
                                       exec::LaneMask lanes) const;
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
  const Cycle epoch_;
  const uint32_t number_;
  exec::Block block_;
  FootprintRecorder recorder_;
  unsigned streams_per_warp_;
  std::vector<Progress> progress_;         ///< For each warp.
  std::vector<unsigned> ungrouped_lanes_;  ///< For each machine block, if lanes are regrouped.

  // While a warp advances.
  UnitCounts* counts_ = nullptr;
  Stream* wanted_ = nullptr;  ///< Null if it only catches up with another.
  Cycle now_ = 0;
  machine::BlockId visited_ = machine::kNoBlock;
  size_t recorded_ = 0;  ///< Machine operations.

  std::array<uint32_t, exec::Block::kBarriers> open_meetings_{};
  std::vector<Meeting> meetings_;
  std::vector<uint32_t> spare_meetings_;
  std::map<uint32_t, Phases> mbarriers_;  ///< By address.
  std::shared_ptr<Cluster> cluster_;
  uint64_t cluster_phases_seen_ = 0;
  std::vector<unsigned> sleepers_;  ///< Suspended warps.
};

}  // namespace warpglass::timing
