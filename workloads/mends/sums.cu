// Mends of where sums are kept.
#define NAME "sums"
#include "pairs.h"

__global__ void slow_store_in_loop_product(const float* a, const float* b, float* c, int side) {
  const int row = blockIdx.y * 8 + threadIdx.y, column = blockIdx.x * 32 + threadIdx.x;
  for (int k = 0; k < side; k++) c[row * side + column] += a[row * side + k] * b[k * side + column];
}
__global__ void mended_product(const float* a, const float* b, float* c, int side) {
  const int row = blockIdx.y * 8 + threadIdx.y, column = blockIdx.x * 32 + threadIdx.x;
  float sum = c[row * side + column];
  for (int k = 0; k < side; k++) sum += a[row * side + k] * b[k * side + column];
  c[row * side + column] = sum;
}

__global__ void slow_store_in_loop_means(const float* table, float* means, int rows, int columns) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  means[column] = 0;
  for (int row = 0; row < rows; row++) means[column] += table[row * columns + column];
}
__global__ void mended_means(const float* table, float* means, int rows, int columns) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int row = 0; row < rows; row++) sum += table[row * columns + column];
  means[column] = sum;
}

__global__ void slow_atomics_total(const float* in, float* total) {
  atomicAdd(total, in[blockIdx.x * blockDim.x + threadIdx.x]);
}
__global__ void mended_total(const float* in, float* total) {
  __shared__ float parts[8];
  float sum = in[blockIdx.x * blockDim.x + threadIdx.x];
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(FULL_WARP, sum, step);
  if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x != 0) return;
  for (int warp = 1; warp < 8; warp++) sum += parts[warp];
  atomicAdd(total, sum);
}

__global__ void slow_atomics_counts(const int* keys, int* counts, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    atomicAdd(&counts[keys[i]], 1);
}
__global__ void mended_counts(const int* keys, int* counts, int n) {
  __shared__ int own[32];
  if (threadIdx.x < 32) own[threadIdx.x] = 0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    atomicAdd(&own[keys[i]], 1);
  __syncthreads();
  if (threadIdx.x < 32) atomicAdd(&counts[threadIdx.x], own[threadIdx.x]);
}

int main() {
  const int side = 256, n = 1 << 20;
  float *in = upload(Rng().floats(n, 0, 1)), *slow = zeros<float>(n), *mended = zeros<float>(n);
  slow_store_in_loop_product<<<dim3(8, 32), dim3(32, 8)>>>(in, in + side * side, slow, side);
  mended_product<<<dim3(8, 32), dim3(32, 8)>>>(in, in + side * side, mended, side);
  requireSame(slow, mended, n);
  slow_store_in_loop_means<<<32, 128>>>(in, slow, 256, 4096);
  mended_means<<<32, 128>>>(in, mended, 256, 4096);
  requireSame(slow, mended, n);

  float* totals = zeros<float>(64);
  slow_atomics_total<<<256, 256>>>(in, totals);
  mended_total<<<256, 256>>>(in, totals + 32);
  requireSame(totals, totals + 32, 1, 1e-3);
  int *keys = upload(Rng().ints(n / 2, 0, 32)), *counts = zeros<int>(64);
  slow_atomics_counts<<<264, 256>>>(keys, counts, n / 2);
  mended_counts<<<264, 256>>>(keys, counts + 32, n / 2);
  requireSame(counts, counts + 32, 32);
  puts(NAME " PASS");
}
