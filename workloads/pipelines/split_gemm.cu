// A deep, narrow FP16 product, split along K, whose parts are summed by tensor reductions.
#define NAME "split_gemm"
#include "../hopper/hopper.h"

constexpr int kRows = 64, kColumns = 128, kDepth = 64, kStages = 3;

struct Stage {
  half a[kRows][kDepth], b[kColumns][kDepth];
};
struct Shared {
  union {
    Stage stages[kStages];
    float c[kRows][kColumns];
  };
  Mbarrier full[kStages];
};

__global__ void __launch_bounds__(128)
    split_gemm(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b,
               const __grid_constant__ CUtensorMap c, int steps) {
  Shared& shared = alignedShared<Shared>();
  const auto fetch = [&](int step) {
    if (threadIdx.x != 0 || step >= steps) return;
    const int k = (blockIdx.z * steps + step) * kDepth;
    Mbarrier& full = shared.full[step % kStages];
    full.arriveExpecting(sizeof(Stage));
    tmaLoad(shared.stages[step % kStages].a, a, full, k, blockIdx.y * kRows);
    tmaLoad(shared.stages[step % kStages].b, b, full, k, blockIdx.x * kColumns);
  };
  if (threadIdx.x < kStages) shared.full[threadIdx.x].init(1);
  fenceBarrierInit();
  __syncthreads();
  for (int step = 0; step < kStages; ++step) fetch(step);
  float acc[kColumns / 2];
  for (int step = 0; step < steps; ++step) {
    Stage& stage = shared.stages[step % kStages];
    shared.full[step % kStages].wait(step / kStages % 2);
    wgmmaFence();
#pragma unroll
    for (int k = 0; k < kDepth; k += 16)
      wgmmaF16(acc, kMajor<128>(&stage.a[0][k]), kMajor<128>(&stage.b[0][k]), step > 0 || k > 0);
    wgmmaCommit();
    wgmmaWait<0>();
    __syncthreads();
    fetch(step + kStages);
  }
  pin(acc);
  storeResults(&shared.c[0][0], kColumns, acc);
  fenceAsyncProxy();
  __syncthreads();
  if (threadIdx.x != 0) return;
  tmaAdd(c, shared.c, blockIdx.x * kColumns, blockIdx.y * kRows);
  tmaCommit();
  tmaWaitRead();
}

int main() {
  const int m = 256, n = 512, k = 16384, parts = 16;
  Rng rng;
  const auto a = randomMatrix<half>(rng, m * k), b = randomMatrix<half>(rng, n * k);
  float* c = upload(std::vector<float>(m * n));
  split_gemm<<<dim3(n / kColumns, m / kRows, parts), 128, reserveShared<Shared>(split_gemm)>>>(
      tensorMap(upload(a), {k, m}, {kDepth, kRows}, CU_TENSOR_MAP_SWIZZLE_128B),
      tensorMap(upload(b), {k, n}, {kDepth, kColumns}, CU_TENSOR_MAP_SWIZZLE_128B),
      tensorMap(c, {n, m}, {kColumns, kRows}, CU_TENSOR_MAP_SWIZZLE_NONE), k / kDepth / parts);
  expectGemm(a, b, download(c, m * n), m, n, k, 2e-2);
  return pass();
}
