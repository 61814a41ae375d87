// Two chained FP16 products with a sigmoid between them, whose values never leave registers.
#define NAME "gated_layers"
#include "../hopper/hopper.h"

constexpr int kInputs = 64, kChunk = 128, kOutputs = 128, kStages = 2;

struct Stage {
  half first[kChunk][kInputs], second[2][kOutputs][64];
};
struct Shared {
  half x[128][kInputs];
  Stage stages[kStages];
  Ring<kStages> ring;
  Mbarrier loaded;
};

__device__ inline float sigmoid(float x) { return __frcp_rn(1 + __expf(-x)); }

__global__ void __launch_bounds__(288, 1)
    gated_layers(const __grid_constant__ CUtensorMap x, const __grid_constant__ CUtensorMap first,
                 const __grid_constant__ CUtensorMap second, float* y, int steps) {
  Shared& shared = alignedShared<Shared>();
  if (threadIdx.x == 0) {
    shared.loaded.init(1);
    shared.ring.init(8);
  }
  __syncthreads();
  const int warp = warpIndex();
  if (warp == 8) {
    if (!electOne()) return;
    shared.loaded.arriveExpecting(sizeof shared.x);
    tmaLoad(shared.x, x, shared.loaded, 0, blockIdx.x * 128);
    for (int step = 0; step < steps; ++step) {
      Stage& stage = shared.stages[step % kStages];
      Mbarrier& full = shared.ring.acquire(step, sizeof(Stage));
      tmaLoad(stage.first, first, full, 0, step * kChunk);
      for (int part = 0; part < 2; ++part)
        tmaLoad(stage.second[part], second, full, step * kChunk + 64 * part, 0);
    }
    return;
  }
  float hidden[kChunk / 2], out[kOutputs / 2];
  shared.loaded.wait(0);
  for (int step = 0; step < steps; ++step) {
    Stage& stage = shared.stages[step % kStages];
    shared.ring.waitFull(step);
    wgmmaFence();
#pragma unroll
    for (int k = 0; k < kInputs; k += 16)
      wgmmaF16(hidden, kMajor<128>(&shared.x[warp / 4 * 64][k]), kMajor<128>(&stage.first[0][k]),
               k > 0);
    wgmmaCommit();
    wgmmaWait<0>();
    pin(hidden);
    uint32_t gates[kChunk / 4];
#pragma unroll
    for (int i = 0; i < kChunk / 4; ++i) {
      const half2 pair = __floats2half2_rn(sigmoid(hidden[2 * i]), sigmoid(hidden[2 * i + 1]));
      gates[i] = reinterpret_cast<const uint32_t&>(pair);
    }
    pin(gates);
    wgmmaFence();
#pragma unroll
    for (int k = 0; k < kChunk; k += 16)
      wgmmaF16FromRegisters<0>(out, gates + k / 4, kMajor<128>(&stage.second[k / 64][0][k % 64]),
                               step > 0 || k > 0);
    wgmmaCommit();
    wgmmaWait<0>();
    shared.ring.release(step);
  }
  pin(out);
  storeResults(y + (blockIdx.x * 128 + warp / 4 * 64) * kOutputs, kOutputs, out);
}

int main() {
  const int rows = 128 * 120, width = 1024;
  Rng rng;
  const auto x = randomMatrix<half>(rng, rows * kInputs),
             first = randomMatrix<half>(rng, width * kInputs),
             second = randomMatrix<half>(rng, kOutputs * width);
  float* y = deviceAlloc<float>(rows * kOutputs);
  gated_layers<<<rows / 128, 288, reserveShared<Shared>(gated_layers)>>>(
      tensorMap(upload(x), {kInputs, rows}, {kInputs, 128}, CU_TENSOR_MAP_SWIZZLE_128B),
      tensorMap(upload(first), {kInputs, width}, {kInputs, kChunk}, CU_TENSOR_MAP_SWIZZLE_128B),
      tensorMap(upload(second), {width, kOutputs}, {64, kOutputs}, CU_TENSOR_MAP_SWIZZLE_128B), y,
      width / kChunk);
  const auto got = download(y, rows * kOutputs);
  for (int row = 0; row < rows; row += 397) {
    const int column = row % kOutputs;
    double want = 0;
    for (int h = 0; h < width; ++h) {
      double sum = 0;
      for (int i = 0; i < kInputs; ++i)
        sum += double(float(x[row * kInputs + i])) * float(first[h * kInputs + i]);
      want += float(second[column * width + h]) / (1 + std::exp(-sum));
    }
    expectNear("y", row, got[row * kOutputs + column], want, 0.05);
  }
  return pass();
}
