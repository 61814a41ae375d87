#include "tests/lab/rates.h"

#include <fmt/core.h>

#include <algorithm>

namespace warpglass::lab {
namespace {

constexpr unsigned kOperationsPerRound = 256;
constexpr unsigned kMostThreads = 512;

/// A chain keeps two values, numbered 1$ and 2$, and each of its two steps changes one by the
/// other, so that no compiler can fold them.
struct Chain {
  std::string_view start;
  std::string_view steps;
  std::string_view finish;  ///< Leaves something of the chain in %r3$.
  double results = 1;       ///< Of one step in one thread.
};

Chain chain_of(Arithmetic arithmetic) {
  const auto fp32 = [](std::string_view steps) {
    return Chain{"cvt.rn.f32.u32 %f1$, %r3$; mov.f32 %f2$, %f1$;", steps, "mov.b32 %r3$, %f2$;"};
  };
  const auto fp64 = [](std::string_view steps) {
    return Chain{"cvt.rn.f64.u32 %fd1$, %r3$; mov.f64 %fd2$, %fd1$;", steps,
                 "cvt.rzi.u32.f64 %r3$, %fd2$;"};
  };
  const auto words = [](std::string_view steps, double results = 1) {
    return Chain{"mov.b32 %r1$, %r3$; mov.b32 %r2$, %r3$;", steps, "mov.b32 %r3$, %r2$;", results};
  };
  const auto matrix = [](std::string_view steps, double results) {
    return Chain{"mov.b32 %r1$, %r3$; mov.b32 %r2$, %r3$;", steps, "xor.b32 %r3$, %r1$, %r2$;",
                 results};
  };
  switch (arithmetic) {
    case Arithmetic::Fp32Fma:
      return fp32("fma.rn.f32 %f1$, %f1$, %f2$, %f2$; fma.rn.f32 %f2$, %f2$, %f1$, %f1$;");
    case Arithmetic::Fp32Add: return fp32("add.f32 %f1$, %f1$, %f2$; add.f32 %f2$, %f2$, %f1$;");
    case Arithmetic::ReciprocalRoot:
      return fp32("rsqrt.approx.ftz.f32 %f1$, %f2$; rsqrt.approx.ftz.f32 %f2$, %f1$;");
    case Arithmetic::Fp64Fma:
      return fp64("fma.rn.f64 %fd1$, %fd1$, %fd2$, %fd2$; fma.rn.f64 %fd2$, %fd2$, %fd1$, %fd1$;");
    case Arithmetic::Fp64MultiplyThenAdd:
      return fp64(
          "{ .reg .f64 %a, %b; mul.f64 %a, %fd1$, %fd2$; add.f64 %fd1$, %a, %fd2$;"
          " mul.f64 %b, %fd2$, %fd1$; add.f64 %fd2$, %b, %fd1$; }");
    case Arithmetic::Fp16Fma:
      return words("fma.rn.f16x2 %r1$, %r1$, %r2$, %r2$; fma.rn.f16x2 %r2$, %r2$, %r1$, %r1$;", 2);
    case Arithmetic::Int16Add:
      return {"cvt.u16.u32 %h1$, %r3$; mov.b16 %h2$, %h1$;",
              "add.s16 %h1$, %h1$, %h2$; add.s16 %h2$, %h2$, %h1$;", "cvt.u32.u16 %r3$, %h2$;"};
    case Arithmetic::Int32Add: return words("add.s32 %r1$, %r1$, %r2$; add.s32 %r2$, %r2$, %r1$;");
    case Arithmetic::Int32MultiplyAdd:
      return words("mad.lo.s32 %r1$, %r1$, %r2$, %r2$; mad.lo.s32 %r2$, %r2$, %r1$, %r1$;");
    case Arithmetic::Int64Add:
      return {"cvt.u64.u32 %rd1$, %r3$; mov.b64 %rd2$, %rd1$;",
              "add.s64 %rd1$, %rd1$, %rd2$; add.s64 %rd2$, %rd2$, %rd1$;",
              "mov.b64 {%r1$, %r2$}, %rd2$; xor.b32 %r3$, %r1$, %r2$;"};
    // One product stands for both steps. A sparse one counts the zeros that it skips.
    case Arithmetic::DenseMatrix:
      return matrix(
          "mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%r1$, %r2$},"
          " {%lane, %lane, %lane, %lane}, {%lane, %lane}, {%r1$, %r2$};",
          16.0 * 8 * 16 / gpu::kWarpSize / 2);
    case Arithmetic::SparseMatrix: break;
  }
  return matrix(
      "mma.sp.sync.aligned.m16n8k32.row.col.f16.f16.f16.f16 {%r1$, %r2$}, {%lane, %lane, %lane,"
      " %lane}, {%lane, %lane, %lane, %lane}, {%r1$, %r2$}, %r98, 0;",
      16.0 * 8 * 32 / gpu::kWarpSize / 2);
}

}  // namespace

Rate rate_between(const analysis::LaunchProfile& shorter, const analysis::LaunchProfile& longer,
                  double extra_work) {
  const double cycles = longer.counter("kernel_cycles") - shorter.counter("kernel_cycles");
  const double per_clock = extra_work / cycles;
  return {per_clock, per_clock * longer.clock.count() * 1e6, longer};
}

Rate measure_rate(const gpu::Description& gpu, Arithmetic arithmetic, unsigned blocks,
                  unsigned chains) {
  const Chain chain = chain_of(arithmetic);
  const bool is_matrix =
      arithmetic == Arithmetic::DenseMatrix || arithmetic == Arithmetic::SparseMatrix;
  const unsigned pairs = std::max(kOperationsPerRound / (is_matrix ? 8 : 1) / chains / 2, 1U);
  const unsigned threads = std::min(gpu.limits.threads_per_block, kMostThreads);
  Rig rig(gpu, kKiB);
  const auto run = [&](unsigned rounds) {
    // The store never happens, but no compiler can tell.
    const std::string body =
        "mov.b32 %r98, 0x44444444; mov.b32 %r0, 0;" + repeat(chains, "add.u32 %r3$, %lane, $;") +
        repeat(chains, chain.start) + loop(rounds, repeat(pairs, repeat(chains, chain.steps))) +
        repeat(chains, chain.finish) + repeat(chains, "xor.b32 %r0, %r0, %r3$;") +
        "setp.eq.u32 %p0, %thread, -1; @%p0 st.global.b32 [%data], %r0;";
    return rig.run({body, blocks, threads});
  };
  constexpr unsigned kShort = 2;
  constexpr unsigned kLong = 6;
  const double each_round = chain.results * 2 * pairs * chains * threads * blocks;
  return rate_between(run(kShort), run(kLong), each_round * (kLong - kShort));
}

double measure_teraflops(const gpu::Description& gpu, Arithmetic arithmetic, unsigned chains) {
  // Enough blocks for every scheduler to hide the latency of its pipes.
  const unsigned threads = std::min(gpu.limits.threads_per_block, kMostThreads);
  const unsigned blocks = gpu.units * divide_rounding_up(kMostThreads, threads);
  const bool is_add = arithmetic == Arithmetic::Int16Add || arithmetic == Arithmetic::Int32Add ||
                      arithmetic == Arithmetic::Int64Add || arithmetic == Arithmetic::Fp32Add;
  return measure_rate(gpu, arithmetic, blocks, chains).per_second * (is_add ? 1 : 2) / 1e12;
}

}  // namespace warpglass::lab
