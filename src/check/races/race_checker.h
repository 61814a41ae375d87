#pragma once

#include <unordered_map>

#include "check/launch_context.h"
#include "check/races/timeline.h"

namespace warpglass::check {

/// Finds data races in one block's accesses to shared and global memory.
class RaceChecker {
 public:
  /// Threads in aligned groups of `lockstep_lanes` may exchange data with no barrier, on this GPU.
  RaceChecker(const LaunchContext& context, Timeline& timeline, unsigned lockstep_lanes);

  // Synchronisation: race_checker.cpp
  void on_block_start(exec::Block& block);
  void before_copy(const exec::Op& op, exec::LaneMask lanes) {
    if (op.instruction->effects().is_bulk) bulk_lane_ = exec::first_lane(lanes);
  }
  void on_access(exec::Warp& warp, const exec::Op& op, const ValidAccess& access);
  void after_instruction(exec::Warp& warp, const exec::Op& op, exec::LaneMask lanes);
  void on_lanes_meet(const exec::Warp& warp, const exec::PerLane<exec::LaneMask>& masks,
                     exec::LaneMask lanes);
  void on_barrier_arrival(const exec::Warp& warp, const exec::Op& op, unsigned barrier);
  void on_barrier_release(unsigned barrier, uint32_t waiting_warps);

 private:
  /// One lane's access, while it is compared with a word's history.
  struct Probe {
    exec::Warp& warp;
    const exec::Op& op;
    const ValidAccess& access;
    const Semantics& semantics;
    unsigned lane;
    uint64_t address;  ///< Of the word.
    Stamp stamp;
  };

  /// The shared memory that an asynchronous copy is still writing or reading.
  struct Flight {
    uint32_t address;
    uint32_t bytes;
    unsigned thread;
    Time issued;
    bool is_bulk;
    uint32_t age = 0;  ///< How many groups its thread has committed since.
  };

  struct Mbarrier {
    VectorClock arrived;
    VectorClock completed;  ///< What had arrived when the last phase ended.
    unsigned phase = 0;
    std::vector<Flight> arriving_flights;
    std::vector<Flight> completed_flights;
  };

  void acquire_flags(const exec::Warp& warp, const ValidAccess& access, const Semantics& semantics);
  void release_flags(const exec::Warp& warp, const ValidAccess& access, const Semantics& semantics);
  void relay_barriers(const ValidAccess& access);
  std::unordered_map<uint64_t, Flag>& flags_of(const ValidAccess& access);

  // Asynchronous copies and mbarriers: asynchronous.cpp
  void launch_flights(const exec::Warp& warp, const ValidAccess& access);
  void follow_copy_groups(const exec::Warp& warp, const ptx::Instruction& instruction,
                          exec::LaneMask lanes);
  void follow_mbarriers(exec::Warp& warp, const exec::Op& op);
  void land(const Flight& flight, Time time);

  // Comparing accesses: conflicts.cpp
  void record(exec::Warp& warp, const exec::Op& op, const ValidAccess& access,
              const Semantics& semantics);
  void compare_with_host(const exec::Warp& warp, const exec::Op& op, const ValidAccess& access);
  bool is_ordered(const Stamp& earlier, const Probe& probe) const;
  bool outlasts(const Stamp& earlier, const Probe& probe) const;
  void visit_word(Probe& probe, History& history, uint64_t word);
  void remember(const Probe& probe, const Stamp& stamp, History& history, uint64_t word);
  bool has_observed(const Probe& probe, History& history, uint64_t word) const;
  bool stores_same_value(const Probe& probe, const Stamp& earlier) const;
  void judge(Probe& probe, const Stamp& earlier, History& history, uint64_t word);
  void report(const Probe& probe, const Stamp& earlier, const char* why_harmless);
  std::string advise(const Probe& probe, const Stamp& earlier) const;

  const LaunchContext& context_;
  Timeline& timeline_;
  unsigned lockstep_lanes_;
  BlockOrder order_;
  /// The barriers that other blocks are known to have passed, even through relaxed flags.
  VectorClock barriers_passed_;
  History shared_;
  std::unordered_map<uint64_t, Flag> shared_flags_;
  std::array<bool, exec::Block::kBarriers> is_partial_barrier_{};

  std::vector<std::vector<Flight>> flights_;  ///< For each warp.
  std::unordered_map<uint64_t, Mbarrier> mbarriers_;
  /// The lanes of the current instruction that have touched an mbarrier, and its address.
  std::vector<std::pair<exec::LaneMask, uint64_t>> touched_mbarriers_;
  /// The lane that makes the current bulk copy, whose pieces are presented as lanes.
  std::optional<unsigned> bulk_lane_;
};

}  // namespace warpglass::check
