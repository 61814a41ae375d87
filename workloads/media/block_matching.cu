// Video: the sum of absolute differences of 16x16 blocks at each shift, and an 8x8 DCT.
#define NAME "block_matching"
#include "../reference/common.h"

constexpr int kWidth = 640, kHeight = 368, kRange = 16;

__host__ __device__ int difference(const uint8_t* now, const uint8_t* before) {
  int sum = 0;
  for (int y = 0; y < 16; y++) {
    for (int x = 0; x < 16; x++) sum += abs(now[y * kWidth + x] - before[y * kWidth + x]);
  }
  return sum;
}

__global__ void match_blocks(const uint8_t* now, const uint8_t* before, int* best) {
  const int corner = blockIdx.y * 16 * kWidth + blockIdx.x * 16;
  const int sum = difference(now + corner, before + corner + threadIdx.y * kWidth + threadIdx.x);
  atomicMin(&best[blockIdx.y * gridDim.x + blockIdx.x], sum);
}

__global__ void transform_blocks(const uint8_t* in, const float* __restrict__ basis, short* out) {
  __shared__ float pixels[8][8], half_done[8][8];
  const int x = threadIdx.x, y = threadIdx.y,
            at = (blockIdx.y * 8 + y) * kWidth + blockIdx.x * 8 + x;
  pixels[y][x] = in[at] - 128;
  __syncthreads();
  float sum = 0;
  for (int k = 0; k < 8; k++) sum += basis[y * 8 + k] * pixels[k][x];
  half_done[y][x] = sum;
  __syncthreads();
  sum = 0;
  for (int k = 0; k < 8; k++) sum += half_done[y][k] * basis[x * 8 + k];
  out[at] = short(rintf(sum));
}

int main() {
  Rng rng;
  std::vector<uint8_t> frames(3 * kWidth * kHeight);
  for (uint8_t& pixel : frames) pixel = rng.range(0, 256);
  const uint8_t* dFrames = upload(frames);
  int* dBest = upload(std::vector<int>(kWidth * kHeight / 256, 1 << 30));
  match_blocks<<<dim3(kWidth / 16, kHeight / 16), dim3(kRange, kRange)>>>(
      dFrames, dFrames + kWidth * kHeight, dBest);
  transform_blocks<<<dim3(kWidth / 8, 3 * kHeight / 8), dim3(8, 8)>>>(
      dFrames, upload(rng.signedFloats(64)), deviceAlloc<short>(frames.size()));
  int best = 1 << 30;
  for (int shift = 0; shift < kRange * kRange; shift++) {
    best = std::min(
        best,
        difference(&frames[0], &frames[(kHeight + shift / kRange) * kWidth + shift % kRange]));
  }
  expectEqual("best", 0, download(dBest, 1)[0], best);
  return pass();
}
