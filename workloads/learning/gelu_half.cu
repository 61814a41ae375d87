// Machine learning: bias and GELU on half2, and an embedding look-up.
#define NAME "gelu_half"
#include <cuda_fp16.h>

#include "../reference/common.h"

__host__ __device__ float gelu(float x) {
  return 0.5f * x * (1 + tanhf(0.79788456f * (x + 0.044715f * x * x * x)));
}

__global__ void bias_gelu(const half2* in, const half2* bias, half2* out, int columns) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const float2 x = __half22float2(__hadd2(in[i], bias[i % columns]));
  out[i] = __floats2half2_rn(gelu(x.x), gelu(x.y));
}

__global__ void embed(const half2* table, const int* tokens, half2* out, int columns) {
  const half2* row = table + tokens[blockIdx.x] * columns;
  for (int c = threadIdx.x; c < columns; c += blockDim.x) out[blockIdx.x * columns + c] = row[c];
}

int main() {
  const int rows = 4096, columns = 768, n = rows * columns;
  Rng rng;
  std::vector<half2> in(n), bias(columns, __floats2half2_rn(0, 0));
  for (half2& x : in) x = __floats2half2_rn(rng.uniform(-3, 3), rng.uniform(-3, 3));
  const auto tokens = rng.ints(rows, 0, rows);
  half2 *dActive = deviceAlloc<half2>(n), *dOut = deviceAlloc<half2>(n);
  bias_gelu<<<n / 256, 256>>>(upload(in), upload(bias), dActive, columns);
  embed<<<rows, 128>>>(dActive, upload(tokens), dOut, columns);
  const auto got = download(dOut, n);
  for (int i = 0; i < n; i += 97) {
    const float x = in[tokens[i / columns] * columns + i % columns].x;
    expectNear("out", i, float(got[i].x), gelu(x), 5e-3);
  }
  return pass();
}
