// Machine learning: a direct 3x3 convolution over 16 channels, with bias and ReLU.
#define NAME "conv_layer"
#include "../reference/common.h"

constexpr int kChannels = 16, kSide = 112;

__host__ __device__ float convolve(const float* in, const float* weights, int x, int y,
                                   int filter) {
  float sum = 0.1f;
  for (int c = 0; c < kChannels; c++) {
    for (int tap = 0; tap < 9; tap++) {
      sum += in[(c * (kSide + 2) + y + tap / 3) * (kSide + 2) + x + tap % 3] *
             weights[(filter * kChannels + c) * 9 + tap];
    }
  }
  return fmaxf(sum, 0);
}

__global__ void conv3x3(const float* __restrict__ in, const float* __restrict__ weights,
                        float* out) {
  const int x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 16 + threadIdx.y;
  out[(blockIdx.z * kSide + y) * kSide + x] = convolve(in, weights, x, y, blockIdx.z);
}

int main() {
  const int filters = 32, n = filters * kSide * kSide;
  Rng rng;
  const auto in = rng.signedFloats(kChannels * (kSide + 2) * (kSide + 2));
  const auto weights = rng.signedFloats(filters * kChannels * 9);
  float* dOut = deviceAlloc<float>(n);
  conv3x3<<<dim3(kSide / 16, kSide / 16, filters), dim3(16, 16)>>>(upload(in), upload(weights),
                                                                   dOut);
  const auto got = download(dOut, n);
  for (int i = 0; i < n; i += 97) {
    const float want =
        convolve(in.data(), weights.data(), i % kSide, i / kSide % kSide, i / kSide / kSide);
    expectNear("out", i, got[i], want, 1e-3);
  }
  return pass();
}
