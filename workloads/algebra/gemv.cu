// Dense algebra: a matrix times a vector, with a warp for each row and a thread for each column.
#define NAME "gemv"
#include "../reference/common.h"

__global__ void gemv_rows(const float* a, const float* x, float* y, int n) {
  const int row = blockIdx.x * blockDim.y + threadIdx.y;
  float sum = 0;
  for (int c = threadIdx.x; c < n; c += 32) sum += a[row * n + c] * x[c];
  for (int d = 16; d > 0; d /= 2) sum += __shfl_down_sync(FULL_WARP, sum, d);
  if (threadIdx.x == 0) y[row] = sum;
}

__global__ void gemv_columns(const float* a, const float* x, float* y, int n) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int r = 0; r < n; r++) sum += a[r * n + column] * x[r];
  y[column] = sum;
}

int main() {
  const int n = 2048;
  Rng rng;
  const auto a = rng.signedFloats(n * n), x = rng.signedFloats(n);
  float *dA = upload(a), *dX = upload(x), *dY = deviceAlloc<float>(2 * n);
  gemv_rows<<<n / 4, dim3(32, 4)>>>(dA, dX, dY, n);
  gemv_columns<<<n / 128, 128>>>(dA, dX, dY + n, n);
  const auto got = download(dY, 2 * n);
  for (int i = 0; i < n; i += 7) {
    double row = 0, column = 0;
    for (int j = 0; j < n; j++) row += a[i * n + j] * x[j], column += a[j * n + i] * x[j];
    expectNear("row", i, got[i], row, 1e-2);
    expectNear("column", i, got[n + i], column, 1e-2);
  }
  return pass();
}
