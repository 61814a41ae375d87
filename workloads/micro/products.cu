// Asynchronous matrix products: their latency, their rate, and what their operands take of shared
// memory.
#define NAME "products"
#include "../hopper/hopper.h"

struct Tiles {
  half a[64 * 64], b[256 * 64];
  float4 other[256];
};

__device__ inline void narrowProduct(float (&d)[8], uint64_t a, uint64_t b) {
  SM90A_ASM(WGMMA("1",
                  "m64n16k16.f32.f16.f16 {%0, %1, %2, %3, %4, %5, %6, %7}, %8, %9, add, 1, 1, 0, "
                  "0") : ACC8("+f", d, 0) : "l"(a),
            "l"(b));
}

// Each round starts kBatch products of kWidth columns, and waits until kLeft groups are in flight.
// Warps beyond `multiplying` read shared memory as fast as they can.
template <int kWidth, int kBatch, int kLeft, bool kFromRegisters = false>
__global__ void products(float* out, int rounds, int multiplying, int reads) {
  Tiles& tiles = alignedShared<Tiles>();
  for (int i = threadIdx.x; i < sizeof(Tiles) / 4; i += blockDim.x)
    reinterpret_cast<int*>(&tiles)[i] = 0;
  fenceAsyncProxy();
  __syncthreads();
  float acc[kWidth / 2] = {};
  if (warpIndex() >= multiplying) {
    for (int i = 0; i < reads; ++i)
      acc[0] += *(volatile float*)&reinterpret_cast<float*>(tiles.other)[threadIdx.x];
  } else {
    const uint64_t a = kMajor<128>(tiles.a), b = kMajor<128>(tiles.b);
    const uint32_t held[4] = {};
#pragma unroll 1
    for (int round = 0; round < rounds; ++round) {
      wgmmaFence();
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        if constexpr (kWidth == 16) narrowProduct(acc, a, b);
        if constexpr (kWidth == 128 && kFromRegisters) wgmmaF16FromRegisters<0>(acc, held, b, 1);
        if constexpr (kWidth == 128 && !kFromRegisters) wgmmaF16(acc, a, b, 1);
        if constexpr (kWidth == 256) wgmmaBf16(acc, a, b, 1);
      }
      wgmmaCommit();
      wgmmaWait<kLeft>();
    }
    wgmmaWait<0>();
    pin(acc);
  }
  if (acc[0] == 12345) *out = acc[kWidth / 2 - 1];
}

// One warpgroup does as much arithmetic after each batch, which overlaps it if the batch is queued.
template <int kBatch>
__global__ void overlap(float* out, int rounds) {
  Tiles& tiles = alignedShared<Tiles>();
  for (int i = threadIdx.x; i < sizeof(Tiles) / 4; i += blockDim.x)
    reinterpret_cast<int*>(&tiles)[i] = 0;
  fenceAsyncProxy();
  __syncthreads();
  float acc[64] = {}, chain = threadIdx.x;
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
    wgmmaFence();
#pragma unroll
    for (int i = 0; i < kBatch; ++i) wgmmaF16(acc, kMajor<128>(tiles.a), kMajor<128>(tiles.b), 1);
    wgmmaCommit();
#pragma unroll
    for (int i = 0; i < 16 * kBatch; ++i) asm volatile("fma.rn.f32 %0, %0, %0, %0;" : "+f"(chain));
    wgmmaWait<0>();
  }
  pin(acc);
  if (acc[0] + chain == 12345) *out = acc[63];
}

int main() {
  float* out = deviceAlloc<float>(1);
  const auto run = [&](auto kernel, int blocks, int warps, int rounds, int readers = 0,
                       int reads = 0) {
    kernel<<<blocks, 32 * (warps + readers), reserveShared<Tiles>(kernel)>>>(out, rounds, warps,
                                                                             reads);
  };
  run(products<16, 1, 0>, 1, 4, 400);
  run(products<128, 1, 0>, 1, 4, 400);
  run(products<256, 1, 0>, 1, 4, 400);
  run(products<128, 1, 0, true>, 1, 4, 400);
  run(products<128, 4, 0>, 1, 4, 200);
  run(products<16, 8, 1>, 1, 4, 400);
  run(products<16, 8, 1>, 1, 8, 200);
  run(products<128, 4, 1>, 1, 4, 200);
  run(products<128, 4, 1, true>, 1, 4, 200);
  run(products<128, 4, 0>, 1, 8, 100);
  run(products<256, 4, 1>, 1, 8, 50);
  run(products<128, 4, 1>, 1, 4, 200, 8, 3200);
  run(products<256, 4, 1>, 132, 8, 40);
  overlap<4><<<1, 128, reserveShared<Tiles>(overlap<4>)>>>(out, 200);
  overlap<16><<<1, 128, reserveShared<Tiles>(overlap<16>)>>>(out, 50);
  download(out, 1);
  return pass();
}
