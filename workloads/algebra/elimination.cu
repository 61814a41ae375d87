// Dense algebra: a step of Gaussian elimination, and a symmetric rank-k update.
#define NAME "elimination"
#include "../reference/common.h"

__global__ void eliminate(float* a, int n, int pivot) {
  const int column = blockIdx.x * 32 + threadIdx.x, row = blockIdx.y * 8 + threadIdx.y;
  if (row <= pivot || column <= pivot) return;
  a[row * n + column] -= a[row * n + pivot] / a[pivot * n + pivot] * a[pivot * n + column];
}

__global__ void rank_update(const float* a, float* c, int n, int k) {
  const int column = blockIdx.x * 16 + threadIdx.x, row = blockIdx.y * 16 + threadIdx.y;
  if (column > row) return;
  float sum = 0;
  for (int i = 0; i < k; i++) sum += a[row * k + i] * a[column * k + i];
  c[row * n + column] = sum;
}

int main() {
  const int n = 2048, pivot = 300, m = 768, k = 48;
  const auto a = Rng().signedFloats(n * n);
  float *dA = upload(a), *dC = deviceAlloc<float>(m * m);
  rank_update<<<dim3(m / 16, m / 16), dim3(16, 16)>>>(dA, dC, m, k);
  eliminate<<<dim3(n / 32, n / 8), dim3(32, 8)>>>(dA, n, pivot);
  const int last = n * n - 1;
  const float factor = a[last - n + 1 + pivot] / a[pivot * n + pivot];
  expectNear("a", last, download(dA, n * n)[last], a[last] - factor * a[pivot * n + n - 1], 1e-4);
  double want = 0;
  for (int i = 0; i < k; i++) want += a[k + i] * a[i];
  expectNear("c", m, download(dC, m * m)[m], want, 1e-4);
  return pass();
}
