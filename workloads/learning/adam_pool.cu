// Machine learning: an Adam update and 2x2 max pooling.
#define NAME "adam_pool"
#include "../reference/common.h"

__global__ void adam_step(float* weights, const float* gradient, float* m, float* v, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    const float g = gradient[i];
    m[i] = 0.9f * m[i] + 0.1f * g;
    v[i] = 0.99f * v[i] + 0.01f * g * g;
    weights[i] -= 0.01f * m[i] / (sqrtf(v[i]) + 1e-8f);
  }
}

__global__ void max_pool(const float* in, float* out, int width, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  const float* corner = in + i / (width / 2) * 2 * width + i % (width / 2) * 2;
  out[i] = fmaxf(fmaxf(corner[0], corner[1]), fmaxf(corner[width], corner[width + 1]));
}

int main() {
  const int width = 112, n = width * width * 256;
  auto x = Rng().floats(n, 0.1f, 1);
  float *dWeights = upload(x), *dOut = deviceAlloc<float>(n / 4);
  adam_step<<<1024, 256>>>(dWeights, upload(x), upload(x), upload(x), n);
  max_pool<<<ceilDiv(n / 4, 256), 256>>>(dWeights, dOut, width, n / 4);
  for (float& w : x) w -= 0.01f * w / sqrtf(0.99f * w + 0.01f * w * w);
  const auto got = download(dOut, n / 4);
  for (int i = 0; i < n / 4; i++) {
    const float* c = &x[i / (width / 2) * 2 * width + i % (width / 2) * 2];
    expectNear("pooled", i, got[i], std::max({c[0], c[1], c[width], c[width + 1]}), 1e-5);
  }
  return pass();
}
