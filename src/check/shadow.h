#pragma once

#include <memory>
#include <unordered_map>

#include "check/races/transfers.h"
#include "check/values/marked_bytes.h"
#include "exec/memory.h"

namespace warpglass::check {

/// What the checkers know about one allocation.
struct Shadow {
  explicit Shadow(const exec::AllocationRef& shadowed);

  /// A copy of the allocation that does not keep its bytes alive.
  const exec::AllocationRef description;
  const exec::Allocation& allocation = *description;
  std::weak_ptr<const void> backing;
  MarkedBytes marks;
  AllocationHistory history;
  bool has_cleared_bits = false;  ///< By `atomicAnd`, while they were undefined.
  uint64_t prepared_for = 0;      ///< The first block of the launch that last used it.
  size_t number_in_launch = 0;    ///< Among those that the launch has used.

  /// Before each access of a launch.
  void prepare_for(const LaunchOrder& launch) {
    if (prepared_for == launch.work().first_block) [[likely]]
      return;
    prepared_for = launch.work().first_block;
    history.prepare(launch);
  }
  std::byte* host_of(uint64_t address) const {
    return allocation.host + (address - allocation.address);
  }
  /// Finds out what the host has written in a range, as its stores are not seen.
  void note_host_writes(uint64_t start, uint64_t bytes);
};

class Shadows {
 public:
  /// Makes it on first use.
  Shadow& of(const exec::AllocationRef& allocation);

  /// Now and then, drops the shadows of freed allocations. No launch may be running.
  void tidy();

 private:
  std::unordered_map<uint64_t, std::unique_ptr<Shadow>> by_id_;
  uint64_t bytes_since_tidy_ = 0;
  size_t count_after_tidy_ = 0;
};

/// Whether it holds a `__device__`, `__constant__` or `__managed__` variable.
bool is_variable(const exec::Allocation& allocation);

/// "a 4000-byte allocation (cudaMalloc)" or "the 64-byte variable table".
std::string describe(const exec::Allocation& allocation);

}  // namespace warpglass::check
