#pragma once

#include "check/bounds/bounds_checker.h"
#include "check/races/race_checker.h"
#include "check/values/value_checker.h"
#include "check/waiting/barrier_checker.h"
#include "check/waiting/spin_watch.h"

namespace warpglass::check {

/// What the observers of one launch's blocks share.
struct LaunchCheckers {
  LaunchContext context;
  Shadows& shadows;
  Timeline& timeline;
  unsigned lockstep_lanes;
  std::function<void()> let_others_run;

  BoundsChecker bounds{context};
  SpinWatch spins{context, let_others_run};
  Sources sources;

  /// What is worked out once about an instruction's accesses of one kind.
  struct Facts {
    const exec::Op* op;
    ptx::Space space;
    exec::AccessKind kind;
    uint32_t bytes;
    SiteId site;
    const Object* object;
    uint64_t last_allocation_id = 0;
    Shadow* last_shadow = nullptr;
  };
  std::vector<std::vector<Facts>> facts{context.kernel().memory_sites()};
};

/// Passes the events of one block to every checker. Those after the bounds see only valid accesses.
class BlockObserver final : public exec::Observer {
 public:
  explicit BlockObserver(LaunchCheckers& launch);

  void on_block_start(exec::Block& block) override;
  void on_block_end(exec::Block& block) override;
  void before_instruction(exec::Warp& warp, const exec::Op& op, exec::LaneMask active,
                          exec::LaneMask executing) override;
  void after_instruction(exec::Warp& warp, const exec::Op& op, exec::LaneMask executing) override;
  exec::LaneMask on_access(exec::Warp& warp, const exec::Op& op,
                           const exec::Access& access) override;
  void on_lanes_meet(exec::Warp& warp, const exec::Op& op, exec::LaneMask lanes) override;
  void on_barrier_arrival(exec::Warp& warp, const exec::Op& op, unsigned barrier) override;
  void on_barrier_release(exec::Block& block, unsigned barrier, uint32_t arrived,
                          uint32_t released) override;
  void on_call(exec::Warp& warp, const exec::Op& call, exec::LaneMask lanes) override;
  void on_return(exec::Warp& warp, const exec::Op& call, exec::LaneMask lanes) override;

 private:
  LaunchCheckers::Facts& facts_of(const exec::Op& op, const exec::Access& access);
  void pass_on(exec::Warp& warp, const exec::Op& op, const ValidAccess& access);

  LaunchCheckers& launch_;
  RaceChecker races_;
  ValueChecker values_;
  BarrierChecker barriers_;
};

}  // namespace warpglass::check
