// Image filters: a separable blur, along rows in shared memory and down columns directly.
#define NAME "gaussian_blur"
#include "../reference/common.h"

constexpr int kRadius = 6, kBlock = 256;

__constant__ float taps[2 * kRadius + 1];

__global__ void blur_rows(const float* in, float* out, int size) {
  __shared__ float row[kBlock + 2 * kRadius];
  const int first = blockIdx.x * kBlock - kRadius;
  for (int i = threadIdx.x; i < kBlock + 2 * kRadius; i += kBlock) {
    row[i] = in[blockIdx.y * size + min(max(first + i, 0), size - 1)];
  }
  __syncthreads();
  float sum = 0;
  for (int k = 0; k <= 2 * kRadius; k++) sum += taps[k] * row[threadIdx.x + k];
  out[blockIdx.y * size + blockIdx.x * kBlock + threadIdx.x] = sum;
}

__global__ void blur_columns(const float* in, float* out, int size) {
  const int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 8 + threadIdx.y;
  float sum = 0;
  for (int k = -kRadius; k <= kRadius; k++) {
    if (y + k >= 0 && y + k < size) sum += taps[k + kRadius] * in[(y + k) * size + x];
  }
  out[y * size + x] = sum;
}

int main() {
  const int size = 1536, n = size * size, width = 2 * kRadius + 1;
  Rng rng;
  const auto image = rng.floats(n, 0, 1), weights = rng.floats(width, 0, 0.2f);
  CHECK(cudaMemcpyToSymbol(taps, weights.data(), sizeof taps));
  float *dImage = upload(image), *dRows = deviceAlloc<float>(n);
  blur_rows<<<dim3(size / kBlock, size), kBlock>>>(dImage, dRows, size);
  blur_columns<<<dim3(size / 32, size / 8), dim3(32, 8)>>>(dRows, dImage, size);
  const auto got = download(dImage, n);
  for (int d = kRadius; d < size - kRadius; d++) {
    double want = 0;
    for (int i = 0; i < width * width; i++) {
      const int y = d + i / width - kRadius, x = d + i % width - kRadius;
      want += weights[i / width] * weights[i % width] * image[y * size + x];
    }
    expectNear("pixel", d, got[d * size + d], want, 1e-4);
  }
  return pass();
}
