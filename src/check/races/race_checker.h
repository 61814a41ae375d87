#pragma once

#include <unordered_map>

#include "check/block_checker.h"
#include "check/parent_runtime.h"
#include "check/races/block_order.h"

namespace warpglass::check {

/// Finds data races in one block's accesses to shared and global memory.
class RaceChecker : public BlockChecker {
 public:
  explicit RaceChecker(LaunchContext& context);

  // Barriers, fences and flags: race_checker.cpp
  void on_block_start(exec::Block& block);
  void on_block_end(exec::Block& block);
  void before_instruction(exec::Warp& warp, const exec::Op& op, exec::LaneMask /*active*/,
                          exec::LaneMask executing) {
    if (op.flow == exec::Flow::Collective) note_masks(warp, op, executing);
    if (runtime_ != nullptr) [[unlikely]]
      release_to_children(warp, op, executing);
  }
  void after_instruction(exec::Warp& warp, const exec::Op& op, exec::LaneMask lanes) {
    if (op.instruction->kind() != ptx::Class::Compute) follow(warp, op, lanes);
  }
  void on_access(exec::Warp& warp, const exec::Op& op, const ValidAccess& access);
  void on_lanes_meet(exec::Warp& warp, const exec::Op& op, exec::LaneMask lanes);
  void on_barrier_arrival(exec::Warp& warp, const exec::Op& op, unsigned barrier);
  void on_barrier_release(exec::Block& block, unsigned barrier, uint32_t arrived,
                          uint32_t released);

  // Asynchronous work and mbarriers: asynchronous.cpp
  void on_range_access(exec::Warp& warp, const exec::Op& op, const ValidRanges& access);
  void on_mbarrier(exec::Warp& warp, const exec::Op& op, const exec::MbarrierEvent& event);

  // Clusters: clusters.cpp
  void on_cluster_arrival(exec::Warp& warp, const exec::Op& op);
  void on_cluster_phase_end(exec::Block& block);
  void on_cluster_wait_passed(exec::Warp& warp, const exec::Op& op);

 private:
  /// An access, while it is compared with the history.
  struct Probe {
    exec::Warp& warp;
    const exec::Op& op;
    const Semantics& semantics;
    Shadow* shadow;
    RaceChecker& owner;         ///< Of the shared memory.
    const ValidAccess* access;  ///< Null for a range.
    /// For the current line. An asynchronous access has its channel's actor and time.
    Record record;
    uint64_t line_address = 0;
    exec::LaneMask lanes = 0;    ///< Of the warp, that make or issue it.
    bool has_own_lanes = false;  ///< The record's are its channel's, and not those.
    /// It does to an mbarrier what releases nothing, so that nobody could come to follow it.
    bool leaves_no_record = false;
    bool is_tensor_map = false;
    bool is_late = false;  ///< Its threads may have learnt more since they made it.
    uint32_t lane_bytes = access != nullptr ? access->bytes : 0;

    bool is_shared() const { return shadow == nullptr; }
    History& history() const { return is_shared() ? owner.shared_ : shadow->history; }
    exec::LaneMask lanes_at(unsigned byte) const {
      return record.stride_code != 0 ? record.lanes_at(byte) : lanes;
    }
  };

  /// Two lanes' accesses to a byte, which nothing orders.
  struct Clash {
    const Record& earlier;
    unsigned its_lane;
    unsigned lane;
    unsigned byte;
  };

  struct Mbarrier {
    unsigned number;
    Time phase = 0;  ///< It goes on counting if the mbarrier is initialised again.
    Knowledge arrived;
    Knowledge completed;  ///< What had arrived when the last phase ended.
  };

  /// An access of the current instruction, whose mbarrier is not yet known.
  struct Counted {
    Shadow* shadow;
    RaceChecker* owner;
    SiteId site;
    unsigned lane;
    exec::Range range;
  };

  /// An access to shared memory that is not in the history, because all since the last barrier have
  /// been reads, or all atomics. Most never get there: a barrier comes before any other kind.
  struct QuietAccess {
    Run run;
    SiteId site;
    Time time;
    uint16_t warp;
    uint16_t lane_bytes;
  };

  struct Commit {
    exec::LaneMask lanes;
    Time time;
  };

  struct WarpState {
    exec::PerLane<exec::LaneMask> masks{};  ///< That each lane last gave.
    std::vector<Commit> copies;
    std::vector<Commit> bulk_copies;
    Commit shuffle{};   ///< The last.
    Time products = 0;  ///< How many groups it has committed.
  };

  // race_checker.cpp
  RaceChecker& owner_of(const exec::Block* block) {
    return block == nullptr || block == block_ ? *this : peers_.of(*block);
  }
  Reach distance_to(BlockSerial block) const;
  void note_masks(const exec::Warp& warp, const exec::Op& op, exec::LaneMask lanes);
  void follow(exec::Warp& warp, const exec::Op& op, exec::LaneMask lanes);
  bool keeps_quiet(const Probe& probe);
  void record_quiet_accesses(const Probe& probe);
  void forget_shared_accesses();
  void access_strongly(Probe& probe, const Run& run);
  void acquire_flag(const Probe& probe, exec::LaneMask lanes, const Flag& flag);
  bool is_signal(const Probe& probe) const;
  void release_flag(const Probe& probe, exec::LaneMask lanes, uint64_t address);
  void relay_barriers(const ValidAccess& access);
  void release_to_children(const exec::Warp& warp, const exec::Op& op, exec::LaneMask lanes);

  // asynchronous.cpp
  Mbarrier& mbarrier_at(uint32_t address);
  void give_channel(Probe& probe) const;
  void access_range(Probe& probe, exec::Range range, unsigned lane);
  void count_on(exec::Warp& warp, const exec::Op& op, const exec::MbarrierEvent& event);
  void commit(const exec::Warp& warp, ptx::Group group, exec::LaneMask lanes);
  void await(const exec::Warp& warp, const ptx::Instruction& wait, exec::LaneMask lanes);
  void require_proxy_fence(const Probe& probe, const Line& line);

  // clusters.cpp
  RaceChecker& first_of_cluster();
  void close_block(exec::Block& block);
  void require_start_of_owner(const Probe& probe, unsigned lane);
  void report_use_at_exit(const Record& record, unsigned lane, uint64_t address);
  void report_use_after_exit(const Probe& probe, unsigned lane);

  // Comparing an access with the history: conflicts.cpp
  void access_run(Probe& probe, const Run& run);
  void access_line(Probe& probe);
  bool replaces_open_read(const Probe& probe, const Line& line) const;
  void compare(Probe& probe, Line& line);
  void compare_with_transfers(const Probe& probe, const Run& run);
  bool are_both_strong(const Record& earlier, const Semantics& ours, const Semantics& theirs) const;
  bool is_wholly_ordered(const Record& earlier, const Probe& probe) const;
  bool is_ordered(const Record& earlier, unsigned its_lane, const Probe& probe,
                  unsigned lane) const;
  bool is_ordered_at(const Record& earlier, const Probe& probe, unsigned byte, unsigned lane) const;
  bool is_witnessed(const Clash& clash, const Probe& probe, const Line& line) const;
  std::optional<Clash> find_clash(const Record& earlier, const Probe& probe,
                                  const Line* witnesses) const;

  // Keeping the history short: pruning.cpp
  void start_shared_epoch(Line& line) const;
  void make_room(const Probe& probe, Line& line);

  // Telling the user: verdicts.cpp
  void judge(Probe& probe, const Clash& clash, const Line& line);
  void judge_lanes_of_one_store(Probe& probe);
  bool stores_same_value(const Probe& probe, const Record& earlier) const;
  bool reads_agreed_value(const Probe& probe, const Clash& clash, const Line& line) const;
  std::string advise(const Probe& probe, const Record& earlier) const;
  Finding describe(const Probe& probe, const Clash& clash) const;
  void report(const Probe& probe, const Clash& clash, const char* why_harmless = nullptr);
  void report_stale_read(const Probe& probe, const Clash& clash);

  LaunchContext& context_;
  LaunchOrder& launch_;
  Peers<RaceChecker>& peers_;
  ParentRuntime* runtime_;  ///< Null unless the kernel launches others.
  exec::Block* block_ = nullptr;
  BlockOrder order_;
  std::vector<WarpState> warps_;
  History shared_;
  uint32_t shared_epoch_ = 0;
  bool is_quiet_ = false;  ///< Shared memory's history is empty, but for the quiet accesses.
  bool are_quiet_updates_ = false;
  std::vector<QuietAccess> quiet_accesses_;
  /// What every thread knew at the start of that epoch, if the kernel has asynchronous accesses.
  Knowledge known_at_barrier_;
  /// Set for a barrier that only some warps wait at.
  std::array<std::optional<BlockOrder::Outlook>, exec::Block::kBarriers> arrivals_;
  std::array<ptx::Fenced, exec::Block::kBarriers> fenced_{};
  /// The barriers that other blocks are known to have passed, even through relaxed flags.
  VectorClock barriers_passed_;
  Time last_release_ = 0;  ///< Of those that leave the block's cluster.
  exec::Frame scratch_frame_;
  std::vector<uint32_t> replaced_;

  std::unordered_map<uint32_t, Mbarrier> mbarriers_;
  std::vector<Counted> counted_;
  /// Where the last lane of the current instruction copied from, and whether this one does too.
  std::pair<const exec::Op*, uint64_t> last_source_;
  bool repeats_copy_ = false;
  /// The writes that a fence has put before the block's reads of tensor maps.
  VectorClock before_tensor_maps_;

  std::optional<BlockOrder::Outlook> cluster_arrived_;  ///< Kept by its first block.
  std::optional<BlockOrder::Outlook> cluster_completed_;
  /// Likewise, relaxed arrivals included. Those order no memory, but do keep a block from exiting.
  VectorClock before_arrivals_;
  VectorClock before_last_phase_;
  VectorClock before_exit_;
  bool has_exited_ = false;
};

}  // namespace warpglass::check
