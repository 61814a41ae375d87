// nvcc: -gencode=arch=compute_90a,code=compute_90a
// Twins with wgmma and stmatrix.

#include <cuda_fp16.h>

#include "hopper.h"

#define MULTIPLY(sums, tile)                                                                      \
  asm volatile(                                                                                   \
      "wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, " \
      "%3}, %4, %4, 1, 1, 1, 0, 0; wgmma.commit_group.sync.aligned;"                              \
      : "+f"(sums.x), "+f"(sums.y), "+f"(sums.z), "+f"(sums.w)                                    \
      : "l"(descriptor_of(tile))                                                                  \
      : "memory")
#define AWAIT_PRODUCTS(left, sums)                        \
  asm volatile("wgmma.wait_group.sync.aligned " #left ";" \
               : "+f"(sums.x), "+f"(sums.y), "+f"(sums.z), "+f"(sums.w)::"memory")

constexpr int kTileBytes = 64 * 16 * sizeof(half);
constexpr int kTileWords = kTileBytes / sizeof(int);
using Tile = int[kTileWords];

__device__ uint64_t descriptor_of(const void* tile) {
  return __cvta_generic_to_shared(tile) >> 4 | uint64_t{128 / 16} << 16 | uint64_t{256 / 16} << 32;
}

template <bool kBug>
__global__ void pipeline(const int* in, float4* out) {
  __shared__ alignas(128) Tile stage;
  __shared__ uint64_t barriers[2];
  auto& [full, empty] = barriers;
  prepare(barriers);
  float4 sums{};
  for (int step = 0; step < 2; ++step) {
    if (threadIdx.x == 128) {
      WAIT(empty, (step + 1) % 2);
      EXPECT(full, kTileBytes);
      LOAD(stage, in + step * kTileWords, kTileBytes, full);  // finds race
    } else if (threadIdx.x < 128) {
      WAIT(full, step);
      MULTIPLY(sums, stage);  // finds race
      if (kBug) PTX("bar.sync 1, 128;");
      if (!kBug) AWAIT_PRODUCTS(0, sums);
      if (threadIdx.x == 0) ARRIVE(empty);
    }
  }
  if (threadIdx.x >= 128) return;
  AWAIT_PRODUCTS(0, sums);
  out[threadIdx.x] = sums;
}
TWINS(stage_released_before_its_product_ends) {
  pipeline<kBug><<<1, 160>>>(zeros(2 * kTileWords), zeros<float4>(128));
}

__device__ void clear(Tile& tile) {
  for (int i = threadIdx.x; i < kTileWords; i += blockDim.x) tile[i] = 0;
  FENCE_PROXY();
  __syncthreads();
}

template <bool kBug>
__global__ void overwrite_operand(float4* out) {
  __shared__ alignas(128) Tile tiles[2];
  for (Tile& tile : tiles) clear(tile);
  float4 first{}, second{};
  MULTIPLY(first, tiles[0]);
  MULTIPLY(second, tiles[1]);  // finds race
  AWAIT_PRODUCTS(1, first);
  __syncthreads();
  tiles[kBug ? 1 : 0][threadIdx.x] = 1;  // finds race
  AWAIT_PRODUCTS(0, second);
  out[threadIdx.x] = {first.x, second.x, tiles[0][threadIdx.x] == 2 ? 1.0F : 0.0F};
}
TWINS(one_group_too_few_awaited) { overwrite_operand<kBug><<<1, 128>>>(zeros<float4>(128)); }

template <bool kBug>
__global__ void store_sums(float4* out) {
  __shared__ alignas(128) Tile tile;
  clear(tile);
  float4 sums{};
  MULTIPLY(sums, tile);  // finds race
  if (!kBug) AWAIT_PRODUCTS(0, sums);
  out[threadIdx.x] = sums;  // finds race
  AWAIT_PRODUCTS(0, sums);
}
TWINS(accumulator_stored_in_flight) { store_sums<kBug><<<1, 128>>>(zeros<float4>(128)); }

template <bool kBug>
__global__ void rescale(float scale, float4* out) {
  __shared__ alignas(128) Tile tile;
  clear(tile);
  float4 sums{};
  MULTIPLY(sums, tile);  // finds race
  if (kBug) AWAIT_PRODUCTS(1, sums);
  if (!kBug) AWAIT_PRODUCTS(0, sums);
  sums.x *= scale;  // finds race
  MULTIPLY(sums, tile);
  AWAIT_PRODUCTS(0, sums);
  out[threadIdx.x] = sums;
}
TWINS(accumulator_scaled_in_flight) { rescale<kBug><<<1, 128>>>(2, zeros<float4>(128)); }

template <bool kBug>
__global__ void multiply_own(float4* out) {
  __shared__ alignas(128) Tile tile;
  for (int i = threadIdx.x; i < kTileWords; i += 128) tile[i] = 0;  // finds race
  if (!kBug) FENCE_PROXY();
  __syncthreads();
  float4 sums{};
  MULTIPLY(sums, tile);  // finds race
  AWAIT_PRODUCTS(0, sums);
  out[threadIdx.x] = sums;
}
TWINS(no_proxy_fence_before_a_product) { multiply_own<kBug><<<1, 128>>>(zeros<float4>(128)); }

__global__ void multiply_part(int written_words, float4* out) {
  __shared__ alignas(128) Tile tile;
  for (int i = threadIdx.x; i < written_words; i += 128) tile[i] = 0;
  FENCE_PROXY();
  __syncthreads();
  float4 sums{};
  MULTIPLY(sums, tile);  // finds uninit
  AWAIT_PRODUCTS(0, sums);
  if (threadIdx.x < 96) out[threadIdx.x] = sums;
}
TWINS(unwritten_rows_of_an_operand) {
  multiply_part<<<1, 128>>>(kBug ? kTileWords / 2 : kTileWords * 3 / 4, zeros<float4>(128));
}

__global__ void store_matrix(const int* in, int wanted, int* out) {
  __shared__ alignas(16) int tile[32];
  const int value = in[threadIdx.x];  // finds uninit
  PTX("stmatrix.sync.aligned.m8n8.x1.shared.b16 [%0], {%1};", AT(&tile[threadIdx.x % 8 * 4]),
      "r"(value));
  __syncwarp();
  *out = tile[wanted] + 1;
}
TWINS(through_a_stored_matrix) {
  int* in = unwritten(32);
  cudaMemset(in, 0, 31 * sizeof(int));
  store_matrix<<<1, 32>>>(in, kBug ? 31 : 30, zeros(1));
}
