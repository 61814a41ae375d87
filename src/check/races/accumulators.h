#pragma once

#include "check/block_checker.h"

namespace warpglass::check {

/// Finds the use of an accumulator that a `wgmma` is still writing.
class AccumulatorChecker : public BlockChecker {
 public:
  explicit AccumulatorChecker(LaunchContext& context)
      : context_(context), is_needed_(context.code.uses_async_proxy) {}

  bool follows_arithmetic(const exec::Warp& /*warp*/) const { return is_needed_; }
  void on_block_start(exec::Block& block) {
    if (is_needed_) warps_.assign(block.warp_count(), {});
  }
  void before_instruction(exec::Warp& warp, const exec::Op& op, exec::LaneMask /*active*/,
                          exec::LaneMask executing) {
    if (is_needed_ && executing != 0) follow(warp, op, executing);
  }

 private:
  struct Flight {
    const exec::Op* product = nullptr;
    uint32_t group = 0;
  };
  struct WarpState {
    std::vector<Flight> registers;
    uint32_t committed = 0;
    uint32_t awaited = 0;  ///< The groups before this one have ended.
    uint32_t issued = 0;   ///< No group from this one on has a product.
    uint32_t routine = 0;  ///< Whose registers they are.
  };

  void follow(const exec::Warp& warp, const exec::Op& op, exec::LaneMask lanes);

  LaunchContext& context_;
  bool is_needed_;
  std::vector<WarpState> warps_;
};

}  // namespace warpglass::check
