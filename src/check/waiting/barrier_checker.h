#pragma once

#include <map>

#include "check/block_checker.h"

namespace warpglass::check {

/// Finds barriers that only part of a block reaches, and wrong masks of `*_sync` instructions.
///
/// Threads that return early are excused from later barriers. Those that branch around one are not.
class BarrierChecker : public BlockChecker {
 public:
  explicit BarrierChecker(const LaunchContext& context)
      : context_(context), warps_(context.warps_per_block()) {}

  void on_block_start(exec::Block& block);
  void before_instruction(exec::Warp& warp, const exec::Op& op, exec::LaneMask /*active*/,
                          exec::LaneMask executing) {
    if (op.flow == exec::Flow::Collective) before_collective(warp, op, executing);
  }
  void on_access(exec::Warp& warp, const exec::Op& op, const ValidAccess& access);
  void on_lanes_meet(exec::Warp& warp, const exec::Op& op, exec::LaneMask lanes);
  void on_barrier_arrival(exec::Warp& warp, const exec::Op& op, unsigned barrier);
  void on_barrier_release(exec::Block& block, unsigned barrier, uint32_t arrived,
                          uint32_t released);

 private:
  struct WarpState {
    /// Each lane's last accesses to shared or global memory, as instructions of the kernel itself.
    exec::PerLane<const exec::Op*> last_stores{};
    exec::PerLane<const exec::Op*> last_loads{};  ///< Atomics count as loads.
    exec::LaneMask at_last_barrier = 0;
    exec::PerLane<exec::LaneMask> masks{};
    exec::PerLane<const exec::Op*> collectives{};
  };

  struct Arrival {
    const exec::Op* op = nullptr;
    const exec::Op* in_kernel = nullptr;
    const exec::Warp* warp = nullptr;
    unsigned lane = 0;
    uint64_t call_site = 0;
  };

  enum class Verdict { Returned, Unknown, Skipped };

  struct Skip {
    unsigned lane;
    const exec::Op* access;  ///< That shows it.
    bool is_certain;
  };

  void before_collective(const exec::Warp& warp, const exec::Op& op, exec::LaneMask lanes);
  /// One of `exited` that has gone on past `waiting`, an instruction of the kernel itself.
  std::optional<Skip> find_skipping_lane(const exec::Warp& warp, exec::LaneMask exited,
                                         const exec::Op& waiting);
  bool binds_all_threads(const exec::Op& waiting);
  Verdict judge(const exec::Op& waiting, const exec::Op& later) const;
  void report_mask(const exec::Warp& warp, const exec::Op& op, unsigned lane, const char* fault,
                   unsigned other_lane, bool is_certain = true);

  const LaunchContext& context_;
  std::vector<WarpState> warps_;
  /// The first at each barrier that the whole block must reach in the same place.
  std::array<Arrival, exec::Block::kBarriers> arrivals_;
  std::map<std::pair<const exec::Op*, const exec::Op*>, Verdict> verdicts_;
  std::map<const exec::Op*, bool> binding_barriers_;
};

}  // namespace warpglass::check
