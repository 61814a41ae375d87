// Tiny grids: a small update, a one-block dot product and a serial recurrence.
#define NAME "tiny_grids"
#include "../reference/common.h"

__global__ void small_update(float* x, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] = 2 * x[i] + 1;
}

__global__ void one_block_dot(const float* x, float* result, int n) {
  __shared__ float partial[256];
  float sum = 0;
  for (int i = threadIdx.x; i < n; i += 256) sum += x[i] * x[i];
  partial[threadIdx.x] = sum;
  for (int half = 128; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
  }
  if (threadIdx.x == 0) *result = partial[0];
}

__global__ void serial_filter(float* x, int n) {
  for (int i = 1; i < n; i++) x[i] += 0.5f * x[i - 1];
}

int main() {
  const int n = 30000, filtered = 1000;
  auto x = Rng().floats(n, 0, 1);
  float *dX = upload(x), *dDot = deviceAlloc<float>(1);
  small_update<<<ceilDiv(n, 256), 256>>>(dX, n);
  one_block_dot<<<1, 256>>>(dX, dDot, n);
  serial_filter<<<1, 1>>>(dX, filtered);
  double dot = 0;
  for (float& value : x) value = 2 * value + 1, dot += value * value;
  for (int i = 1; i < filtered; i++) x[i] += 0.5f * x[i - 1];
  expectNear("dot", 0, download(dDot, 1)[0], dot, 1);
  expectNear("x", filtered - 1, download(dX, n)[filtered - 1], x[filtered - 1], 1e-4);
  return pass();
}
