#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <set>
#include <unordered_set>

#include "check/block_checker.h"

namespace warpglass::check {

/// Ends a launch in which every warp that can run loops for ever.
///
/// While no memory changes, a loop whose controlling registers return to values that they had
/// before will not end by itself. Watching for that starts only after a long spell of looping.
class SpinWatch {
 public:
  explicit SpinWatch(const LaunchContext& context) : context_(context) {}

  void on_block_start(exec::Block& block);
  void on_block_end(exec::Block& block);
  void on_progress() {
    if (is_watching()) stop_watching();
    idle_rounds_ = 0;
  }
  void before_access(exec::Warp& warp, const ValidAccess& access);
  void after_instruction(const exec::Op& op) {
    if (is_watching()) look_for_progress(op);
  }

  /// Throws a Fault if the launch is deadlocked.
  void on_loop(exec::Warp& warp, const exec::Op& branch, exec::LaneMask lanes) {
    ++idle_rounds_;
    if (++rounds_since_block_end_ % kRoundsBetweenTurns == 0) context_.let_others_run();
    if (is_watching()) watch(warp, branch, lanes);
  }

 private:
  static constexpr uint64_t kRoundsBetweenTurns = 1 << 14;

  struct WarpState {
    std::unordered_set<uint64_t> seen;
    uint32_t repeats = 0;
    const exec::Op* branch = nullptr;
  };

  bool is_watching() const { return idle_rounds_ >= patience_; }
  void stop_watching();
  void look_for_progress(const exec::Op& op);
  uint64_t digest_of_loop(const exec::Warp& warp, const exec::Op& branch, exec::LaneMask lanes);
  void watch(exec::Warp& warp, const exec::Op& branch, exec::LaneMask lanes);
  bool all_are_stuck() const;
  std::string who_waits_where() const;

  const LaunchContext& context_;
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
  std::optional<std::chrono::steady_clock::time_point> stuck_since_;
};

/// Shows one block to its launch's SpinWatch.
class SpinChecker : public BlockChecker {
 public:
  explicit SpinChecker(LaunchContext& context) : watch_(context.shared<SpinWatch>()) {}

  void on_block_start(exec::Block& block) { watch_.on_block_start(block); }
  void on_block_end(exec::Block& block) { watch_.on_block_end(block); }
  void before_instruction(exec::Warp& warp, const exec::Op& op, exec::LaneMask /*active*/,
                          exec::LaneMask executing) {
    if (op.flow == exec::Flow::Branch && op.offset <= 0 && executing != 0)
      watch_.on_loop(warp, op, executing);
  }
  void after_instruction(exec::Warp& /*warp*/, const exec::Op& op, exec::LaneMask /*lanes*/) {
    watch_.after_instruction(op);
  }
  void on_access(exec::Warp& warp, const exec::Op& /*op*/, const ValidAccess& access) {
    watch_.before_access(warp, access);
  }

 private:
  SpinWatch& watch_;
};

}  // namespace warpglass::check
