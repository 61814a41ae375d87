// Dense algebra: many small tridiagonal systems by the Thomas algorithm.
#define NAME "tridiagonal"
#include "../reference/common.h"

constexpr int kOrder = 64;

__global__ void thomas(const float* diagonal, float* x, int systems) {
  const int s = blockIdx.x * blockDim.x + threadIdx.x;
  float upper[kOrder], carried = 0, previous = 0;
#pragma unroll 4
  for (int i = 0; i < kOrder; i++) {
    upper[i] = previous = 1 / (diagonal[i * systems + s] - previous);
    x[i * systems + s] = carried = (x[i * systems + s] - carried) * previous;
  }
#pragma unroll 4
  for (int i = kOrder - 2; i >= 0; i--) {
    x[i * systems + s] = carried = x[i * systems + s] - upper[i] * carried;
  }
}

int main() {
  const int systems = 32768, n = systems * kOrder;
  Rng rng;
  const auto diagonal = rng.floats(n, 3, 5), right = rng.floats(n, 0, 1);
  float* dX = upload(right);
  thomas<<<systems / 64, 64>>>(upload(diagonal), dX, systems);
  const auto x = download(dX, n);
  for (int i = systems; i < n - systems; i += 17) {
    expectNear("row", i, x[i - systems] + diagonal[i] * x[i] + x[i + systems], right[i], 1e-4);
  }
  return pass();
}
