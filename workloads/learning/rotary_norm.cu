// Machine learning: RMS normalisation, rotary positions and a gated activation in bfloat16.
#define NAME "rotary_norm"
#include <cuda_bf16.h>

#include "../reference/common.h"

using Pair = __nv_bfloat162;
constexpr int kPairs = 1024, kHeadPairs = 64;

__global__ void rms_norm(const Pair* in, const Pair* weights, Pair* out) {
  __shared__ float partial[8];
  const Pair* row = in + blockIdx.x * kPairs;
  float sum = 0;
  for (int i = threadIdx.x; i < kPairs; i += blockDim.x) {
    const float2 v = __bfloat1622float2(row[i]);
    sum += v.x * v.x + v.y * v.y;
  }
  for (int gap = 16; gap > 0; gap /= 2) sum += __shfl_xor_sync(FULL_WARP, sum, gap);
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = sum;
  __syncthreads();
  sum = 0;
  for (float part : partial) sum += part;
  const Pair scale = __float2bfloat162_rn(rsqrtf(sum / (2 * kPairs) + 1e-6f));
  for (int i = threadIdx.x; i < kPairs; i += blockDim.x) {
    out[blockIdx.x * kPairs + i] = row[i] * scale * weights[i];
  }
}

__global__ void rotate_positions(Pair* data) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  float sine, cosine;
  sincosf(i / kPairs * powf(10000, -float(i % kHeadPairs) / kHeadPairs), &sine, &cosine);
  const float2 v = __bfloat1622float2(data[i]);
  data[i] = __floats2bfloat162_rn(v.x * cosine - v.y * sine, v.x * sine + v.y * cosine);
}

__global__ void gate(const __nv_bfloat16* gates, __nv_bfloat16* values, int count) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    const float g = gates[i];
    values[i] = g / (1 + expf(-g)) * float(values[i]);
  }
}

int main() {
  const int rows = 2048, count = rows * kPairs;
  Pair* dIn = upload(std::vector<Pair>(count, __floats2bfloat162_rn(2, 2)));
  Pair* dOut = deviceAlloc<Pair>(count);
  rms_norm<<<rows, 256>>>(dIn, dIn, dOut);
  rotate_positions<<<count / 256, 256>>>(dOut);
  gate<<<1056, 256>>>(&dIn->x, &dOut->x, 2 * count);
  expectNear("out", 0, float(download(dOut, 1)[0].x), 4 / (1 + exp(-2)), 0.03);
  return pass();
}
