// What the twins for Hopper have in common: mbarriers, and the copies that signal them.

#pragma once

#include <cstdint>

#include "twins.h"

// Macros, so that each has the line of its use.
#define AT(pointer) "r"(static_cast<unsigned>(__cvta_generic_to_shared(pointer)))
#define PTX(text, ...) asm volatile(text ::__VA_ARGS__ : "memory")
#define INIT(barrier, count) PTX("mbarrier.init.shared.b64 [%0], %1;", AT(&barrier), "r"(count))
#define ARRIVE(barrier) PTX("mbarrier.arrive.shared.b64 _, [%0];", AT(&barrier))
#define EXPECT(barrier, bytes) \
  PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;", AT(&barrier), "r"(bytes))
#define WAIT(barrier, parity)                                                                     \
  PTX("{ .reg .pred p; AGAIN: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra AGAIN; }", \
      AT(&barrier), "r"(parity))
#define LOAD(to, from, bytes, barrier)                                                           \
  PTX("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];", \
      AT(to), "l"(from), "r"(bytes), AT(&barrier))
#define FENCE_PROXY() PTX("fence.proxy.async;")

/// Sets up mbarriers that each await one arrival.
template <int kCount>
__device__ void prepare(uint64_t (&barriers)[kCount]) {
  for (int i = 0; threadIdx.x == 0 && i < kCount; ++i) INIT(barriers[i], 1);
  __syncthreads();
}
