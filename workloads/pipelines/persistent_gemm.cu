// An FP16 product by one block for each unit, whose two consumers take tiles in turn.
#define NAME "persistent_gemm"
#include "../hopper/hopper.h"

constexpr int kRows = 64, kColumns = 128, kDepth = 64, kStages = 4, kConsumers = 2;

struct Stage {
  half a[kRows][kDepth], b[kColumns][kDepth];
};
struct Shared {
  Stage stages[kConsumers][kStages];
  Ring<kStages> rings[kConsumers];
};

__global__ void __launch_bounds__(320, 1)
    persistent_gemm(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b,
                    float* c, int m, int n, int steps) {
  Shared& shared = alignedShared<Shared>();
  if (threadIdx.x < kConsumers) shared.rings[threadIdx.x].init(4);
  __syncthreads();
  const int warp = warpIndex(), side = warp < 8 ? warp / 4 : warp - 8;
  Ring<kStages>& ring = shared.rings[side];
  unsigned turn = 0;
  for (int tile = blockIdx.x * kConsumers + side; tile < m / kRows * (n / kColumns);
       tile += gridDim.x * kConsumers) {
    const int row = tile % (m / kRows) * kRows, column = tile / (m / kRows) * kColumns;
    if (warp >= 8) {
      for (int step = 0; step < steps && threadIdx.x % 32 == 0; ++step, ++turn) {
        Mbarrier& full = ring.acquire(turn, sizeof(Stage));
        tmaLoad(shared.stages[side][turn % kStages].a, a, full, step * kDepth, row);
        tmaLoad(shared.stages[side][turn % kStages].b, b, full, step * kDepth, column);
      }
      continue;
    }
    float acc[kColumns / 2];
    for (int step = 0; step < steps; ++step, ++turn) {
      Stage& stage = shared.stages[side][turn % kStages];
      ring.waitFull(turn);
      wgmmaFence();
#pragma unroll
      for (int k = 0; k < kDepth; k += 16)
        wgmmaF16(acc, kMajor<128>(&stage.a[0][k]), kMajor<128>(&stage.b[0][k]), step > 0 || k > 0);
      wgmmaCommit();
      wgmmaWait<0>();
      ring.release(turn);
    }
    pin(acc);
    storeResults(c + size_t(row) * n + column, n, acc);
  }
}

int main() {
  const int m = 2304, n = 2048, k = 768;
  Rng rng;
  const auto a = randomMatrix<half>(rng, m * k), b = randomMatrix<half>(rng, n * k);
  float* c = deviceAlloc<float>(m * n);
  persistent_gemm<<<132, 320, reserveShared<Shared>(persistent_gemm)>>>(
      tensorMap(upload(a), {k, m}, {kDepth, kRows}, CU_TENSOR_MAP_SWIZZLE_128B),
      tensorMap(upload(b), {k, n}, {kDepth, kColumns}, CU_TENSOR_MAP_SWIZZLE_128B), c, m, n,
      k / kDepth);
  expectGemm(a, b, download(c, m * n), m, n, k, 2e-3);
  return pass();
}
