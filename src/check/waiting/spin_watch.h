#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <set>
#include <unordered_set>

#include "check/launch_context.h"

namespace warpglass::check {

/// Ends a launch in which every warp that can run loops for ever.
///
/// While no memory changes, a loop whose controlling registers return to values that they had
/// before will not end by itself. Watching for that starts only after a long spell of looping.
class SpinWatch {
 public:
  /// `let_others_run` is called now and then while the launch loops without ending a block.
  SpinWatch(const LaunchContext& context, std::function<void()> let_others_run)
      : context_(context), let_others_run_(std::move(let_others_run)) {}

  void on_block_start(exec::Block& block);
  void on_block_end(exec::Block& block);
  void on_progress() {
    if (is_watching()) stop_watching();
    idle_rounds_ = 0;
  }
  /// A loop that watches the clock may end by itself.
  void on_clock_read(const exec::Op& op);
  void before_access(exec::Warp& warp, const ValidAccess& access);
  /// An atomic is progress only if it has changed something.
  void after_instruction() {
    if (!watched_bytes_.empty()) compare_watched_bytes();
  }

  /// Throws a Fault if the launch is deadlocked.
  void on_loop(exec::Warp& warp, const exec::Op& branch, exec::LaneMask lanes) {
    ++idle_rounds_;
    if (++rounds_since_block_end_ % kRoundsBetweenTurns == 0) let_others_run_();
    if (is_watching()) watch(warp, branch, lanes);
  }

 private:
  static constexpr uint64_t kRoundsBetweenTurns = 1 << 17;

  struct WarpState {
    std::unordered_set<uint64_t> seen;
    uint32_t repeats = 0;
    const exec::Op* branch = nullptr;
  };

  bool is_watching() const { return idle_rounds_ >= patience_; }
  void stop_watching();
  void compare_watched_bytes();
  uint64_t digest_of_loop(const exec::Warp& warp, const exec::Op& branch, exec::LaneMask lanes);
  void watch(exec::Warp& warp, const exec::Op& branch, exec::LaneMask lanes);
  bool all_are_stuck() const;
  std::string who_waits_where() const;

  const LaunchContext& context_;
  std::function<void()> let_others_run_;
  uint64_t rounds_since_block_end_ = 0;
  std::map<uint64_t, exec::Block*> resident_;
  uint64_t last_started_ = 0;
  uint64_t idle_rounds_ = 0;
  uint64_t next_census_ = 0;
  uint64_t patience_ = 1 << 16;

  std::map<const exec::Warp*, WarpState> warps_;
  std::map<const exec::Op*, std::vector<ptx::RegisterId>> controlling_registers_;
  std::map<const exec::Op*, bool> only_paces_;
  std::vector<std::pair<const std::byte*, std::byte>> watched_bytes_;
  bool polls_host_memory_ = false;
  std::optional<std::chrono::steady_clock::time_point> stuck_since_;
};

}  // namespace warpglass::check
