#pragma once

#include <cstdint>

#include "exec/op.h"

namespace warpglass::exec::movement {

/// The 64 bits of an mbarrier in shared memory. PTX leaves their layout to the implementation.
/// The state that an arrival returns is the barrier as it was before.
struct Mbarrier {
  uint64_t expected : 20;
  uint64_t pending : 20;
  int64_t pending_bytes : 22;
  uint64_t phase : 2;

  void arrive(uint32_t count) {
    pending -= count;
    complete_if_due();
  }
  void expect_bytes(int64_t bytes) {
    pending_bytes += bytes;
    complete_if_due();
  }

 private:
  void complete_if_due() {
    if (pending != 0 || pending_bytes != 0) return;
    pending = expected;
    ++phase;
  }
};
static_assert(sizeof(Mbarrier) == sizeof(uint64_t));

/// Whether the test of an mbarrier that the warp is about to make would fail in every lane, or the
/// Flow::Gate that it is about to reach would hold it.
bool would_wait(Warp& warp, const Op& op);

}  // namespace warpglass::exec::movement
