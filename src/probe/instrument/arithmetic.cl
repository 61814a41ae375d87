// Built once for each instruction. TYPE is its operands' type, and STEP(a, b) updates a from a and b.
// Each thread has CHAINS that do not depend on each other, and a round has STEPS in all.

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
// NVIDIA's driver has this one without saying so.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

// OpenCL has no portable way to read the cycle counter.
ulong read_cycles(void) {
#if COUNTER == 1
  ulong cycles;
  __asm__ volatile("mov.u64 %0, %%clock64;" : "=l"(cycles) : : "memory");
  return cycles;
#elif COUNTER == 2
  return __builtin_readcyclecounter();
#elif COUNTER == 3
  ulong __attribute__((overloadable)) intel_get_cycle_counter(void);
  return intel_get_cycle_counter();
#else
  return 0;
#endif
}

#define FMA(a, b) a = fma(a, factor, b)
#define MULTIPLY_ADD(a, b) a = a * factor + b
#define ADD(a, b) a += b
#define MULTIPLY(a, b) a *= b
#define RECIPROCAL(a, b) a = native_recip(b)
#define RECIPROCAL_ROOT(a, b) a = native_rsqrt(b)
// Only for a simulated GPU. This one leaves it to the GPU's compiler whether to fuse the two.
#define MULTIPLY_THEN_ADD(a, b) \
  __asm__("{ .reg .f64 t; mul.f64 t, %0, %1; add.f64 %0, t, %2; }" : "+d"(a) : "d"(factor), "d"(b))
// A sub-group's product of 16 by 8 by 16, or by 32 if it is sparse.
#define PRODUCT(a, b)                                                                          \
  __asm__ volatile("mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16"                         \
                   " {%0, %1}, {%2, %2, %2, %2}, {%2, %2}, {%0, %1};"                          \
                   : "+r"(a.x), "+r"(a.y) : "r"(factor.x))
#define SPARSE_PRODUCT(a, b)                                                                   \
  __asm__ volatile("mma.sp.sync.aligned.m16n8k32.row.col.f16.f16.f16.f16"                      \
                   " {%0, %1}, {%2, %2, %2, %2}, {%2, %2, %2, %2}, {%0, %1}, %3, 0;"           \
                   : "+r"(a.x), "+r"(a.y) : "r"(factor.x), "r"(0x44444444))

// Each result feeds the next two, so that a compiler can neither merge steps nor skip them.
#define PAIR(a, b) STEP(a, b); STEP(b, a);
#define FOUR_TIMES(steps) steps steps steps steps
#define ON_CHAIN(chain, a, b) if (chain < CHAINS) STEP(a##chain, b##chain);
#define ON_ALL(a, b) ON_CHAIN(0, a, b) ON_CHAIN(1, a, b) ON_CHAIN(2, a, b) ON_CHAIN(3, a, b) \
                     ON_CHAIN(4, a, b) ON_CHAIN(5, a, b) ON_CHAIN(6, a, b) ON_CHAIN(7, a, b)

#define START(chain) TYPE a##chain = data[index + chain], b##chain = data[index + chain + 8];

// Each work-group reports how many cycles it took.
kernel void throughput(uint rounds, global TYPE* data, global ulong* cycles) {
  const uint index = get_local_id(0);
  const TYPE factor = data[0];
  START(0) START(1) START(2) START(3) START(4) START(5) START(6) START(7)
  barrier(CLK_LOCAL_MEM_FENCE);
  const ulong start = read_cycles();
#pragma unroll 1
  for (uint round = 0; round < rounds; ++round) {
#pragma unroll
    for (int pair = 0; pair < STEPS / CHAINS / 2; ++pair) {
      ON_ALL(a, b) ON_ALL(b, a)
    }
  }
  data[2048 + get_global_id(0)] = b0 + b1 + b2 + b3 + b4 + b5 + b6 + b7;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (index == 0) cycles[get_group_id(0)] = read_cycles() - start;
}

// 128 dependent steps a round.
kernel void latency(uint rounds, global TYPE* data) {
  const uint index = get_local_id(0);
  const TYPE factor = data[0];
  START(0)
#pragma unroll 1
  for (uint round = 0; round < rounds; ++round) {
    FOUR_TIMES(FOUR_TIMES(FOUR_TIMES(PAIR(a0, b0))))
  }
  data[2048 + index] = b0;
}
