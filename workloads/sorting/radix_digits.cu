// Sorting: one pass of a radix sort, counting digits by block and scattering by rank.
#define NAME "radix_digits"
#include "../reference/common.h"

constexpr int kDigits = 16, kBlock = 256;

__global__ void count_digits(const int* keys, int* counts) {
  __shared__ int local[kDigits];
  if (threadIdx.x < kDigits) local[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(&local[keys[blockIdx.x * kBlock + threadIdx.x] % kDigits], 1);
  __syncthreads();
  if (threadIdx.x < kDigits) counts[threadIdx.x * gridDim.x + blockIdx.x] = local[threadIdx.x];
}

__global__ void scatter_digits(const int* keys, const int* starts, int* sorted) {
  __shared__ int next[kDigits];
  if (threadIdx.x < kDigits) next[threadIdx.x] = starts[threadIdx.x * gridDim.x + blockIdx.x];
  __syncthreads();
  const int key = keys[blockIdx.x * kBlock + threadIdx.x];
  sorted[atomicAdd(&next[key % kDigits], 1)] = key;
}

int main() {
  const int blocks = 10000, n = blocks * kBlock;
  int *dKeys = upload(Rng().ints(n, 0, 1 << 20)), *dCounts = deviceAlloc<int>(blocks * kDigits);
  count_digits<<<blocks, kBlock>>>(dKeys, dCounts);
  auto starts = download(dCounts, blocks * kDigits);
  int total = 0;
  for (int& start : starts) total += start, start = total - start;
  int* dSorted = deviceAlloc<int>(n);
  scatter_digits<<<blocks, kBlock>>>(dKeys, upload(starts), dSorted);
  const auto got = download(dSorted, n);
  for (int i = 1; i < n; i++) expectEqual("order", i, got[i - 1] % kDigits <= got[i] % kDigits, 1);
  return pass();
}
