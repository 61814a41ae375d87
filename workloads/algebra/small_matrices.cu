// Dense algebra: a Cholesky factor for each thread, with too few registers for it.
#define NAME "small_matrices"
#include "../reference/common.h"

constexpr int kSide = 10;

__host__ __device__ __forceinline__ float logDeterminant(const float* in, int count) {
  float a[kSide][kSide];
#pragma unroll
  for (int i = 0; i < kSide; i++) {
#pragma unroll
    for (int j = 0; j <= i; j++) a[i][j] = in[(i * (i + 1) / 2 + j) * count] + (i == j ? kSide : 0);
  }
  float product = 1;
#pragma unroll
  for (int k = 0; k < kSide; k++) {
    product *= a[k][k];
    const float scale = 1 / sqrtf(a[k][k]);
#pragma unroll
    for (int i = k + 1; i < kSide; i++) {
      a[i][k] *= scale;
#pragma unroll
      for (int j = k + 1; j <= i; j++) a[i][j] -= a[i][k] * a[j][k];
    }
  }
  return logf(product);
}

__global__ void factor_freely(const float* in, float* out, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = logDeterminant(in + i, count);
}

__global__ void __launch_bounds__(256, 8) factor_spilling(const float* in, float* out, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = logDeterminant(in + i, count);
}

int main() {
  const int count = 1 << 17;
  const auto in = Rng().signedFloats(count * kSide * (kSide + 1) / 2);
  float *dIn = upload(in), *dOut = deviceAlloc<float>(count);
  for (auto kernel : {factor_freely, factor_spilling}) {
    kernel<<<count / 256, 256>>>(dIn, dOut, count);
    expectNear("log", 7, download(dOut, 8)[7], logDeterminant(&in[7], count), 1e-3);
  }
  return pass();
}
