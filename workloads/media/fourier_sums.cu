// Signal processing: a direct non-uniform Fourier transform, as in MRI reconstruction.
#define NAME "fourier_sums"
#include "../reference/common.h"

__global__ void sum_phases(const float* frequencies, const float* weights, int k, float2* out,
                           int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  float2 sum = {0, 0};
  for (int j = 0; j < k; j++) {
    float sine, cosine;
    sincosf(frequencies[j] * i / n, &sine, &cosine);
    sum.x += weights[j] * cosine;
    sum.y += weights[j] * sine;
  }
  out[i] = sum;
}

int main() {
  const int n = 1 << 16, k = 96;
  Rng rng;
  const auto frequencies = rng.floats(k, 0, 50), weights = rng.signedFloats(k);
  float2* dOut = deviceAlloc<float2>(n);
  sum_phases<<<n / 256, 256>>>(upload(frequencies), upload(weights), k, dOut, n);
  double want = 0;
  for (int j = 0; j < k; j++) want += weights[j] * std::cos(frequencies[j] / 2);
  expectNear("real", n / 2, download(dOut, n)[n / 2].x, want, 1e-3);
  return pass();
}
