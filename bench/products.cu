// The rate of matrix products on tensor cores, as a share of OpenBLAS's sgemm on the same core.
// The stand-in for cuBLAS is OpenBLAS. Each figure is the best of several, by the process's CPU
// clock.

#include <cublas_v2.h>

#include <ctime>

#define NAME "products"
#include "../workloads/hopper/hopper.h"

constexpr int kSide = 1024;
constexpr int kTile = 128;
constexpr int kDepth = 64;
constexpr int kThreads = 256;
constexpr int kRounds = 8;

/// 128 rows of 64 elements, swizzled.
using Tile = uint4[kTile * kDepth / 8];

__device__ void fetch(Tile& tile, const uint4* matrix, int first_row, int first_k) {
  for (int i = threadIdx.x; i < kTile * 8; i += kThreads)
    tile[swizzled<128>(16 * i) / 16] = matrix[((first_row + i / 8) * kSide + first_k) / 8 + i % 8];
}

__device__ void load_tiles(uint32_t (&words)[4], const Tile& tile, int row, int k) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
               : "r"(sharedAddress(tile) + swizzled<128>(row * 128 + 2 * k)));
}

#define MMA(type)                                                                               \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                           \
               ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"           \
               : "+f"(sums[4 * n]), "+f"(sums[4 * n + 1]), "+f"(sums[4 * n + 2]),               \
                 "+f"(sums[4 * n + 3])                                                          \
               : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(right[n % 2 * 2]), \
                 "r"(right[n % 2 * 2 + 1]))

#define WARPGROUP_MMA(type)                                                                \
  asm volatile(                                                                            \
      WGMMA("1", "m64n128k16.f32." type "." type " " REGS64 ", %64, %65, add, 1, 1, 0, 0") \
      : ACC64("+f", sums)                                                                  \
      : "l"(kMajor<128>(&tile_a[warp / 4 * 64 * 8 + k / 8])), "l"(kMajor<128>(&tile_b[k / 8])))

/// C = A × transpose of B. Each warp has 16 rows of its block's tile.
template <class Element, bool kByWarpgroup>
__global__ void __launch_bounds__(kThreads) multiply(const uint4* a, const uint4* b, float* c) {
  constexpr bool kIsHalf = std::is_same_v<Element, half>;
  __shared__ __align__(1024) Tile tile_a, tile_b;
  const int warp = threadIdx.x / 32;
  const int lane = threadIdx.x % 32;
  float sums[kTile / 2] = {};
  for (int first_k = 0; first_k < kSide; first_k += kDepth) {
    fetch(tile_a, a, blockIdx.y * kTile, first_k);
    fetch(tile_b, b, blockIdx.x * kTile, first_k);
    fenceAsyncProxy();
    __syncthreads();
    if constexpr (kByWarpgroup) wgmmaFence();
#pragma unroll
    for (int k = 0; k < kDepth; k += 16) {
      if constexpr (kByWarpgroup && kIsHalf) WARPGROUP_MMA("f16");
      if constexpr (kByWarpgroup && !kIsHalf) WARPGROUP_MMA("bf16");
      if constexpr (!kByWarpgroup) {
        uint32_t left[4], right[4];
        load_tiles(left, tile_a, 16 * warp + lane % 16, k + lane / 16 * 8);
#pragma unroll
        for (int n = 0; n < kTile / 8; ++n) {
          if (n % 2 == 0)
            load_tiles(right, tile_b, 8 * n + lane / 16 * 8 + lane % 8, k + (lane & 8));
          if constexpr (kIsHalf) MMA("f16");
          if constexpr (!kIsHalf) MMA("bf16");
        }
      }
    }
    if constexpr (kByWarpgroup) {
      wgmmaCommit();
      wgmmaWait<0>();
    }
    __syncthreads();
  }
  storeResults(c + (blockIdx.y * kTile + warp / 4 * 64) * kSide + blockIdx.x * kTile, kSide, sums);
}

template <class Work>
double seconds_of(const Work& work) {
  const std::clock_t start = std::clock();
  work();
  CHECK(cudaDeviceSynchronize());
  return double(std::clock() - start) / CLOCKS_PER_SEC;
}

void sgemm(const float* factor, float* product) {
  static cublasHandle_t handle = nullptr;
  if (handle == nullptr) cublasCreate(&handle);
  const float one = 1;
  const float zero = 0;
  cublasSgemm(handle, CUBLAS_OP_T, CUBLAS_OP_N, kSide, kSide, kSide, &one, factor, kSide, factor,
              kSide, &zero, product, kSide);
}

template <class Element, bool kByWarpgroup>
void measure(const char* label) {
  Rng rng;
  const auto a = randomMatrix<Element>(rng, kSide * kSide);
  const auto b = randomMatrix<Element>(rng, kSide * kSide);
  const auto* on_gpu_a = reinterpret_cast<const uint4*>(upload(a));
  const auto* on_gpu_b = reinterpret_cast<const uint4*>(upload(b));
  float* const c = deviceAlloc<float>(kSide * kSide);
  const float* const singles = upload(rng.signedFloats(kSide * kSide));
  double peer_seconds = INFINITY;
  double seconds = INFINITY;
  for (int round = 0; round < kRounds; ++round) {
    peer_seconds = std::min(peer_seconds, seconds_of([&] { sgemm(singles, c); }));
    seconds =
        std::min(seconds, seconds_of([&] {
                   multiply<Element, kByWarpgroup>
                       <<<dim3(kSide / kTile, kSide / kTile), kThreads>>>(on_gpu_a, on_gpu_b, c);
                 }));
  }
  expectGemm(a, b, download(c, kSide * kSide), kSide, kSide, kSide, 1e-3);
  printf("%-11s %.3f of sgemm's %.0f GFLOP/s\n", label, peer_seconds / seconds,
         2e-9 * kSide * kSide * kSide / peer_seconds);
}

int main() {
  measure<half, false>("mma f16");
  measure<bf16, false>("mma bf16");
  measure<half, true>("wgmma f16");
  measure<bf16, true>("wgmma bf16");
  return pass();
}
