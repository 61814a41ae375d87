// Limited by the copies that feed the tensor cores: an FP16 wgmma GEMM whose threads fill
// 128-byte-swizzled tiles themselves.
#define NAME "wgmma_f16"
#include <cuda_pipeline.h>

#include "hopper.h"

constexpr int TILE = 128, DEPTH = 64, STAGES = 3, THREADS = 256;

struct Shared {
  half a[STAGES][TILE][DEPTH], b[STAGES][TILE][DEPTH];
};

__device__ void fetchTile(void* tile, const half* from, int k) {
#pragma unroll
  for (int base = 0; base < TILE * 8; base += THREADS) {
    int chunk = base + threadIdx.x;  // of 16 bytes, eight to a row
    __pipeline_memcpy_async(static_cast<char*>(tile) + swizzled<128>(chunk * 16),
                            &from[chunk / 8 * k + chunk % 8 * 8], 16);
  }
}

// C = A * transpose of B. Two warpgroups, each computing 64x128 results.
__global__ void __launch_bounds__(THREADS, 2)
    wgmma_f16(const half* __restrict__ a, const half* __restrict__ b, float* __restrict__ c, int n,
              int k) {
  Shared& shared = alignedShared<Shared>();
  int group = warpIndex() / 4, row0 = blockIdx.y * TILE, col0 = blockIdx.x * TILE,
      steps = k / DEPTH;

  auto fetch = [&](int step) {
    if (step < steps) {
      fetchTile(shared.a[step % STAGES], &a[row0 * k + step * DEPTH], k);
      fetchTile(shared.b[step % STAGES], &b[col0 * k + step * DEPTH], k);
    }
    __pipeline_commit();
  };
  for (int step = 0; step < STAGES - 1; step++) fetch(step);

  float acc[TILE / 2];
  for (int step = 0; step < steps; step++) {
    int s = step % STAGES;
    __pipeline_wait_prior(STAGES - 2);
    fenceAsyncProxy();
    __syncthreads();
    wgmmaFence();
#pragma unroll
    for (int d = 0; d < DEPTH; d += 16)
      wgmmaF16(acc, kMajor<128>(&shared.a[s][group * 64][d]), kMajor<128>(&shared.b[s][0][d]),
               step > 0 || d > 0);
    wgmmaCommit();
    fetch(step + STAGES -
          1);  // into the stage that both warpgroups finished with before the barrier
    wgmmaWait<0>();
    pin(acc);
  }
  storeResults(&c[(row0 + group * 64) * n + col0], n, acc);
}

int main() {
  const int m = 2048, n = 2048, k = 1024;  // multiples of TILE and DEPTH
  Rng rng;
  auto a = randomMatrix<half>(rng, m * k), b = randomMatrix<half>(rng, n * k);
  half *dA = upload(a), *dB = upload(b);
  float* dC = deviceAlloc<float>(m * n);

  int sharedBytes = reserveShared<Shared>(wgmma_f16);
  wgmma_f16<<<dim3(n / TILE, m / TILE), THREADS, sharedBytes>>>(dA, dB, dC, n, k);

  expectGemm(a, b, download(dC, m * n), m, n, k, 2e-3);
  release(dA, dB, dC);
  return pass();
}
