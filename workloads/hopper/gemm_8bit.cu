// Limited by the tensor cores and the L2 traffic that feeds them: FP8 and INT8 wgmma GEMMs on
// 64-byte-swizzled TMA tiles.
#define NAME "gemm_8bit"
#include <cuda_fp8.h>

#include "hopper.h"

constexpr int TILE_M = 128, TILE_N = 256, DEPTH = 64, STAGES = 8;
constexpr int CONSUMER_WARPS = 8, THREADS = (CONSUMER_WARPS + 1) * 32;

struct Stage {
  uint8_t a[TILE_M][DEPTH], b[TILE_N][DEPTH];
};

struct Shared {
  Stage stages[STAGES];
  Ring<STAGES> ring;
};

// C = A * transpose of B. Two warpgroups compute 64x256 results each, and one extra warp issues the
// copies.
template <class Sum>
__device__ void multiplyTile(const CUtensorMap& mapA, const CUtensorMap& mapB, Sum* c, int n,
                             int steps) {
  Shared& shared = alignedShared<Shared>();
  int warp = warpIndex(), row0 = blockIdx.y * TILE_M, col0 = blockIdx.x * TILE_N;
  if (threadIdx.x == 0) shared.ring.init(CONSUMER_WARPS);
  __syncthreads();

  if (warp == CONSUMER_WARPS) {
    if (electOne()) {
      for (int step = 0; step < steps; step++) {
        Stage& stage = shared.stages[step % STAGES];
        Mbarrier& full = shared.ring.acquire(step, sizeof(Stage));
        tmaLoad(stage.a, mapA, full, step * DEPTH, row0);
        tmaLoad(stage.b, mapB, full, step * DEPTH, col0);
      }
    }
  } else {
    int group = warp / 4;
    Sum acc[TILE_N / 2];
    for (int step = 0; step < steps; step++) {
      Stage& stage = shared.stages[step % STAGES];
      shared.ring.waitFull(step);
      wgmmaFence();
#pragma unroll
      for (int d = 0; d < DEPTH; d += 32)
        wgmma8Bit(acc, kMajor<64>(&stage.a[group * 64][d]), kMajor<64>(&stage.b[0][d]),
                  step > 0 || d > 0);
      wgmmaCommit();
      wgmmaWait<1>();  // the previous step's products are done
      if (step > 0) shared.ring.release(step - 1);
    }
    wgmmaWait<0>();
    pin(acc);
    storeResults(&c[(row0 + group * 64) * n + col0], n, acc);
  }
}

__global__ void __launch_bounds__(THREADS, 1)
    gemm_fp8(const __grid_constant__ CUtensorMap mapA, const __grid_constant__ CUtensorMap mapB,
             float* c, int n, int steps) {
  multiplyTile(mapA, mapB, c, n, steps);
}

__global__ void __launch_bounds__(THREADS, 1)
    gemm_int8(const __grid_constant__ CUtensorMap mapA, const __grid_constant__ CUtensorMap mapB,
              int* c, int n, int steps) {
  multiplyTile(mapA, mapB, c, n, steps);
}

template <class Sum, class In, class Kernel>
void run(Kernel kernel, const std::vector<In>& a, const std::vector<In>& b, int m, int n, int k,
         double tolerance) {
  In *dA = upload(a), *dB = upload(b);
  Sum* dC = deviceAlloc<Sum>(m * n);
  CUtensorMap mapA = tensorMap(dA, {k, m}, {DEPTH, TILE_M}, CU_TENSOR_MAP_SWIZZLE_64B);
  CUtensorMap mapB = tensorMap(dB, {k, n}, {DEPTH, TILE_N}, CU_TENSOR_MAP_SWIZZLE_64B);

  int sharedBytes = reserveShared<Shared>(kernel);
  kernel<<<dim3(n / TILE_N, m / TILE_M), THREADS, sharedBytes>>>(mapA, mapB, dC, n, k / DEPTH);

  expectGemm(a, b, download(dC, m * n), m, n, k, tolerance);
  release(dA, dB, dC);
}

int main() {
  const int m = 2048, n = 2048, k = 4096;  // multiples of the tile
  Rng rng;
  auto floatA = randomMatrix<__nv_fp8_e4m3>(rng, m * k),
       floatB = randomMatrix<__nv_fp8_e4m3>(rng, n * k);
  auto intA = randomMatrix<int8_t>(rng, m * k, 1, 127),
       intB = randomMatrix<int8_t>(rng, n * k, 1, 127);

  run<float>(gemm_fp8, floatA, floatB, m, n, k, 0.5);  // FP8 sums keep only 13 fraction bits
  run<int>(gemm_int8, intA, intB, m, n, k, 0);
  return pass();
}
