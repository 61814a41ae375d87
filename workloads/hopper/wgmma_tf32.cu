// Limited by staging its inputs through registers: a TF32 wgmma GEMM on unswizzled tiles made of
// 8x4 core matrices.
#define NAME "wgmma_tf32"
#include <cstring>

#include "hopper.h"

constexpr int TILE = 128, DEPTH = 32, THREADS = 256;
constexpr int CHUNKS = DEPTH / 4,
              LOADS = TILE * CHUNKS / THREADS;  // 16-byte chunks per row and per thread

// A core matrix is one chunk from each of eight rows, stored as 128 contiguous bytes.
using Tile = uint4[CHUNKS][TILE + 1];  // padded against bank conflicts

struct Shared {
  Tile a[2], b[2];
};

__device__ uint32_t toTf32(float x) {
  uint32_t rounded;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(rounded) : "f"(x));
  return rounded;
}

__device__ void fetch(float4 (&held)[LOADS], const float* from, int k) {
#pragma unroll
  for (int i = 0; i < LOADS; i++) {
    int row = i * (THREADS / CHUNKS) + threadIdx.x / CHUNKS, chunk = threadIdx.x % CHUNKS;
    held[i] = *reinterpret_cast<const float4*>(&from[row * k + chunk * 4]);
  }
}

__device__ void stash(Tile& tile, const float4 (&held)[LOADS]) {
#pragma unroll
  for (int i = 0; i < LOADS; i++) {
    int row = i * (THREADS / CHUNKS) + threadIdx.x / CHUNKS, chunk = threadIdx.x % CHUNKS;
    tile[chunk][row] = {toTf32(held[i].x), toTf32(held[i].y), toTf32(held[i].z), toTf32(held[i].w)};
  }
}

// The leading offset steps to the next core matrix along K, and the stride offset to the next eight
// rows.
__device__ uint64_t describe(const Tile& tile, int row, int chunk) {
  return descriptor<0>(&tile[chunk][row], sizeof(tile[0]), 8 * sizeof(uint4));
}

// C = A * transpose of B. Two warpgroups, each computing 64x128 results.
__global__ void __launch_bounds__(THREADS, 2)
    wgmma_tf32(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ c,
               int n, int k) {
  Shared& shared = alignedShared<Shared>();
  int group = warpIndex() / 4, row0 = blockIdx.y * TILE, col0 = blockIdx.x * TILE;
  a += row0 * k;
  b += col0 * k;

  float acc[TILE / 2];
  float4 nextA[LOADS], nextB[LOADS];
  fetch(nextA, a, k);
  fetch(nextB, b, k);
  for (int k0 = 0, s = 0; k0 < k; k0 += DEPTH, s ^= 1) {
    stash(shared.a[s], nextA);
    stash(shared.b[s], nextB);
    fenceAsyncProxy();
    __syncthreads();
    wgmmaFence();
#pragma unroll
    for (int chunk = 0; chunk < CHUNKS; chunk += 2)
      wgmmaTf32(acc, describe(shared.a[s], group * 64, chunk), describe(shared.b[s], 0, chunk),
                k0 > 0 || chunk > 0);
    wgmmaCommit();
    if (k0 + DEPTH < k) {
      fetch(nextA, a + k0 + DEPTH, k);
      fetch(nextB, b + k0 + DEPTH, k);
    }
    wgmmaWait<0>();
    pin(acc);
  }
  storeResults(&c[(row0 + group * 64) * n + col0], n, acc);
}

// Rounds to ten fraction bits, ties away from zero, as the kernel does.
std::vector<float> roundedToTf32(std::vector<float> values) {
  for (float& v : values) {
    uint32_t bits;
    memcpy(&bits, &v, 4);
    bits = (bits + 0x1000) & ~0x1fffu;
    memcpy(&v, &bits, 4);
  }
  return values;
}

int main() {
  const int m = 2048, n = 2048, k = 768;  // multiples of TILE and DEPTH
  Rng rng;
  auto a = rng.signedFloats(m * k), b = rng.signedFloats(n * k);
  float *dA = upload(a), *dB = upload(b), *dC = deviceAlloc<float>(m * n);

  int sharedBytes = reserveShared<Shared>(wgmma_tf32);
  wgmma_tf32<<<dim3(n / TILE, m / TILE), THREADS, sharedBytes>>>(dA, dB, dC, n, k);

  expectGemm(roundedToTf32(a), roundedToTf32(b), download(dC, m * n), m, n, k, 2e-3);
  release(dA, dB, dC);
  return pass();
}
