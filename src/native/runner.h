#pragma once

#include <exception>
#include <vector>

#include "exec/aligned_buffer.h"
#include "native/context.h"
#include "native/plan/plan.h"

namespace warpglass::native {

/// Runs blocks of one launch through compiled code, on one thread.
class Runner : private Context {
 public:
  Runner(const Plan& plan, BlockFunction function, const exec::Launch& launch);

  ~Runner();
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;

  /// Runs a block that has just been started. False if the interpreter is to go on with it.
  bool run(exec::Block& block);

 private:
  static bool interpret_range(Context* context, uint32_t warp, uint32_t begin, uint32_t end,
                              exec::LaneMask lanes);
  static void reduce_at_barrier(Context* context);
  /// Null unless the warp waits at a barrier that reduces.
  const exec::Op* reduction_of(unsigned warp) const;
  std::byte* saved_register(unsigned warp, const Register& reg) const {
    return saved + size_t{warp} * plan_.saved_bytes + reg.saved_offset;
  }
  void attach(exec::Block& block);
  void hand_over();
  exec::Block::Resumption restore(unsigned warp, ptx::BlockId block, exec::LaneMask lanes);

  const Plan& plan_;
  BlockFunction function_;
  exec::Block* block_ = nullptr;
  std::vector<uint64_t> constant_values_;
  std::vector<exec::LaneMask> arrival_masks_;
  exec::AlignedBuffer saved_registers_;
  std::vector<DeferredSum> sums_;
  uint32_t unused_total_ = 0;
  std::exception_ptr failure_;
};

}  // namespace warpglass::native
