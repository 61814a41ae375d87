#pragma once

#include <map>
#include <unordered_map>

#include "check/block_checker.h"

// OpenCL's `async_work_group_copy` compiles to loads and stores, and the wait for it to a barrier.
// The built-in functions put marks around them (api/opencl/builtins/vectors.cl), each an `and.b64`
// of the event with a constant, whose result nothing uses.

namespace warpglass::check {

/// Finds the use of what such a copy reads or writes before the wait for its event.
class GroupCopyChecker : public BlockChecker {
 public:
  explicit GroupCopyChecker(LaunchContext& context);

  bool follows_arithmetic(const exec::Warp& /*warp*/) const { return is_needed_; }
  void on_block_start(exec::Block& block);
  void on_block_end(exec::Block& block);
  void before_instruction(exec::Warp& warp, const exec::Op& op, exec::LaneMask /*active*/,
                          exec::LaneMask executing) {
    if (is_needed_ && executing != 0) follow_mark(warp, op, executing);
  }
  void on_access(exec::Warp& warp, const exec::Op& op, const ValidAccess& access) {
    if (is_needed_) follow_access(warp, op, access);
  }
  void on_barrier_release(exec::Block& /*block*/, unsigned /*barrier*/, uint32_t /*arrived*/,
                          uint32_t /*released*/) {
    if (is_needed_) std::erase_if(flights_, [](const auto& one) { return one.second.is_awaited; });
  }

 private:
  struct Bytes {
    ByteMask read = 0;
    ByteMask written = 0;
  };
  /// The copies of one event.
  struct Flight {
    Event start;
    const exec::Op* mark = nullptr;
    std::unordered_map<uint64_t, Bytes> lines;  ///< Shared addresses lie below all global ones.
    bool is_awaited = false;                    ///< It ends at the next barrier.
    bool is_reported = false;
  };
  struct WarpState {
    exec::LaneMask copying = 0;
    exec::PerLane<uint64_t> events{};
  };

  void follow_mark(exec::Warp& warp, const exec::Op& op, exec::LaneMask lanes);
  void follow_access(exec::Warp& warp, const exec::Op& op, const ValidAccess& access);
  void report(exec::Warp& warp, const exec::Op& op, const ValidAccess& access, unsigned lane,
              Flight& flight);

  LaunchContext& context_;
  bool is_needed_;
  std::vector<WarpState> warps_;
  std::map<uint64_t, Flight> flights_;
};

}  // namespace warpglass::check
