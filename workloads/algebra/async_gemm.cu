// Dense algebra: an FP32 product whose tiles are double-buffered with cp.async.
#define NAME "async_gemm"
#include <cuda_pipeline.h>

#include "../reference/common.h"

constexpr int kTile = 64, kDepth = 16;

__global__ void gemm_async(const float* a, const float* b, float* c, int n) {
  __shared__ __align__(16) float tileA[2][kTile][kDepth], tileB[2][kDepth][kTile];
  const int t = threadIdx.x, tx = t % 16, ty = t / 16;
  a += blockIdx.y * kTile * n;
  b += blockIdx.x * kTile;
  const auto fetch = [&](int stage, int k) {
    __pipeline_memcpy_async(&tileA[stage][t / 4][t % 4 * 4], a + t / 4 * n + k + t % 4 * 4, 16);
    __pipeline_memcpy_async(&tileB[stage][ty][tx * 4], b + (k + ty) * n + tx * 4, 16);
    __pipeline_commit();
  };
  float sum[4][4] = {};
  fetch(0, 0);
  for (int k = 0, stage = 0; k < n; k += kDepth, stage ^= 1) {
    __pipeline_wait_prior(0);
    __syncthreads();
    if (k + kDepth < n) fetch(stage ^ 1, k + kDepth);
    for (int d = 0; d < kDepth; d++) {
      for (int i = 0; i < 16; i++) {
        sum[i / 4][i % 4] += tileA[stage][ty * 4 + i / 4][d] * tileB[stage][d][tx * 4 + i % 4];
      }
    }
  }
  c += (blockIdx.y * kTile + ty * 4) * n + blockIdx.x * kTile + tx * 4;
  for (int i = 0; i < 16; i++) c[i / 4 * n + i % 4] = sum[i / 4][i % 4];
}

int main() {
  const int n = 640;
  Rng rng;
  const auto a = rng.signedFloats(n * n), b = rng.signedFloats(n * n);
  float* dC = deviceAlloc<float>(n * n);
  gemm_async<<<dim3(n / kTile, n / kTile), 256>>>(upload(a), upload(b), dC, n);
  expectProduct(a, b, download(dC, n * n), n, n, n, 1e-2);
  return pass();
}
