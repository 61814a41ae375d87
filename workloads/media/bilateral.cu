// Image filters: a 7x7 edge-preserving blur.
#define NAME "bilateral"
#include "../reference/common.h"

constexpr int kWidth = 768, kHeight = 512, kRadius = 3;

__host__ __device__ float filtered(const float* image, int x, int y) {
  const float centre = image[y * kWidth + x];
  float sum = 0, weights = 0;
  for (int dy = -kRadius; dy <= kRadius; dy++) {
    for (int dx = -kRadius; dx <= kRadius; dx++) {
      const int u = min(max(x + dx, 0), kWidth - 1), v = min(max(y + dy, 0), kHeight - 1);
      const float value = image[v * kWidth + u], gap = value - centre;
      const float weight = expf(-0.1f * (dx * dx + dy * dy) - 8 * gap * gap);
      sum += weight * value;
      weights += weight;
    }
  }
  return sum / weights;
}

__global__ void bilateral(const float* image, float* out) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  out[y * kWidth + x] = filtered(image, x, y);
}

int main() {
  const auto image = Rng().floats(kWidth * kHeight, 0, 1);
  float* dOut = deviceAlloc<float>(image.size());
  bilateral<<<dim3(kWidth / 16, kHeight / 16), dim3(16, 16)>>>(upload(image), dOut);
  const auto out = download(dOut, image.size());
  for (size_t i = 0; i < out.size(); i += 1009) {
    expectNear("pixel", i, out[i], filtered(image.data(), i % kWidth, i / kWidth), 1e-4);
  }
  return pass();
}
