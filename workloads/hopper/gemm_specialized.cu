// Limited by the tensor cores: a BF16 GEMM in which one warpgroup feeds a ring of TMA stages and
// two others multiply.
#define NAME "gemm_specialized"
#include "hopper.h"

constexpr int TILE_M = 128, TILE_N = 256, DEPTH = 64, STAGES = 4;
constexpr int CONSUMERS = 2, THREADS = (1 + CONSUMERS) * 128;
constexpr int PANEL = 64;  // columns in one tensor store

struct Stage {
  bf16 a[TILE_M][DEPTH], b[TILE_N][DEPTH];
};

struct Shared {
  union {
    Stage stages[STAGES];
    bf16 c[CONSUMERS][TILE_N / PANEL][64 * PANEL];
  };
  Ring<STAGES> ring;
};

// C = A * transpose of B. Each consumer warpgroup computes 64x256 results.
__global__ void __launch_bounds__(THREADS, 1)
    gemm_specialized(const __grid_constant__ CUtensorMap mapA,
                     const __grid_constant__ CUtensorMap mapB,
                     const __grid_constant__ CUtensorMap mapC, int steps) {
  Shared& shared = alignedShared<Shared>();
  int warp = warpIndex(), row0 = blockIdx.y * TILE_M, col0 = blockIdx.x * TILE_N;
  if (threadIdx.x == 0) {
    prefetchMap(mapA);
    prefetchMap(mapB);
    prefetchMap(mapC);
    shared.ring.init(CONSUMERS * 4);
  }
  __syncthreads();

  if (warp < 4) {
    shrinkRegisters<40>();
    if (warp == 0 && electOne()) {
      for (int step = 0; step < steps; step++) {
        Stage& stage = shared.stages[step % STAGES];
        Mbarrier& full = shared.ring.acquire(step, sizeof(Stage));
        tmaLoad(stage.a, mapA, full, step * DEPTH, row0);
        tmaLoad(stage.b, mapB, full, step * DEPTH, col0);
      }
    }
  } else {
    growRegisters<232>();
    int group = warp / 4 - 1;
    float acc[TILE_N / 2];
    for (int step = 0; step < steps; step++) {
      Stage& stage = shared.stages[step % STAGES];
      shared.ring.waitFull(step);
      wgmmaFence();
#pragma unroll
      for (int d = 0; d < DEPTH; d += 16)
        wgmmaBf16(acc, kMajor<128>(&stage.a[group * 64][d]), kMajor<128>(&stage.b[0][d]),
                  step > 0 || d > 0);
      wgmmaCommit();
      wgmmaWait<1>();  // the previous step's products are done
      if (step > 0) shared.ring.release(step - 1);
    }
    wgmmaWait<0>();
    pin(acc);

    namedBarrier(1, CONSUMERS * 128);  // the results overwrite stages that both warpgroups read
    stageResults<128>(shared.c[group][0], acc);
    fenceAsyncProxy();
    namedBarrier(2 + group, 128);
    if (threadIdx.x % 128 == 0) {
      for (int p = 0; p < TILE_N / PANEL; p++)
        tmaStore(mapC, shared.c[group][p], col0 + p * PANEL, row0 + group * 64);
      tmaCommit();
      tmaWaitRead();
    }
  }
}

int main() {
  const int m = 4096, n = 2048, k = 2048;  // multiples of the tile
  Rng rng;
  auto a = randomMatrix<bf16>(rng, m * k), b = randomMatrix<bf16>(rng, n * k);
  bf16 *dA = upload(a), *dB = upload(b), *dC = deviceAlloc<bf16>(m * n);
  CUtensorMap mapA = tensorMap(dA, {k, m}, {DEPTH, TILE_M}, CU_TENSOR_MAP_SWIZZLE_128B);
  CUtensorMap mapB = tensorMap(dB, {k, n}, {DEPTH, TILE_N}, CU_TENSOR_MAP_SWIZZLE_128B);
  CUtensorMap mapC = tensorMap(dC, {n, m}, {PANEL, 64}, CU_TENSOR_MAP_SWIZZLE_128B);

  int sharedBytes = reserveShared<Shared>(gemm_specialized);
  gemm_specialized<<<dim3(n / TILE_N, m / TILE_M), THREADS, sharedBytes>>>(mapA, mapB, mapC,
                                                                           k / DEPTH);

  expectGemm(a, b, download(dC, m * n), m, n, k, 2e-3, 1.0 / 256);
  release(dA, dB, dC);
  return pass();
}
