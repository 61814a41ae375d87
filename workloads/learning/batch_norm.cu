// Machine learning: batch normalisation, as statistics by channel and a scaling pass.
#define NAME "batch_norm"
#include "../reference/common.h"

constexpr int kImages = 16, kChannels = 96, kPixels = 1024;

__global__ void channel_moments(const float* x, float2* moments) {
  __shared__ float2 partial[8];
  float sum = 0, squares = 0;
  for (int image = 0; image < kImages; image++) {
    const float* plane = x + (image * kChannels + blockIdx.x) * kPixels;
    for (int i = threadIdx.x; i < kPixels; i += blockDim.x) {
      sum += plane[i];
      squares += plane[i] * plane[i];
    }
  }
  for (int offset = 16; offset > 0; offset /= 2) {
    sum += __shfl_xor_sync(FULL_WARP, sum, offset);
    squares += __shfl_xor_sync(FULL_WARP, squares, offset);
  }
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = {sum, squares};
  __syncthreads();
  if (threadIdx.x != 0) return;
  for (int warp = 1; warp < 8; warp++) {
    sum += partial[warp].x;
    squares += partial[warp].y;
  }
  const float mean = sum / (kImages * kPixels);
  moments[blockIdx.x] = {mean, squares / (kImages * kPixels) - mean * mean};
}

__global__ void normalise(float* x, const float2* moments, int channels, int pixels) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const float2 moment = moments[i / pixels % channels];
  x[i] = (x[i] - moment.x) / sqrtf(moment.y + 1e-5f);
}

int main() {
  const int count = kImages * kChannels * kPixels;
  float* dX = upload(Rng().floats(count, 1, 5));
  float2* dMoments = deviceAlloc<float2>(kChannels);
  channel_moments<<<kChannels, 256>>>(dX, dMoments);
  normalise<<<count / 256, 256>>>(dX, dMoments, kChannels, kPixels);
  double squares = 0;
  for (float value : download(dX, count)) squares += value * value;
  expectNear("variance", 0, squares / count, 1, 1e-2);
  return pass();
}
