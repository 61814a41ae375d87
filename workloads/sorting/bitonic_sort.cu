// Sorting: a bitonic network in shared memory, then one global merge step.
#define NAME "bitonic_sort"
#include "../reference/common.h"

constexpr int kTile = 1024;

__global__ void sort_tiles(int* keys) {
  __shared__ int tile[kTile];
  const int t = threadIdx.x;
  keys += blockIdx.x * kTile;
  tile[t] = keys[t];
  tile[t + kTile / 2] = keys[t + kTile / 2];
  for (int size = 2; size <= kTile; size *= 2) {
    for (int stride = size / 2; stride > 0; stride /= 2) {
      __syncthreads();
      const int low = 2 * t - (t & (stride - 1));
      const int a = tile[low], b = tile[low + stride];
      if ((a > b) == ((low & size) == 0)) {
        tile[low] = b;
        tile[low + stride] = a;
      }
    }
  }
  __syncthreads();
  keys[t] = tile[t];
  keys[t + kTile / 2] = tile[t + kTile / 2];
}

__global__ void merge_step(int* keys, int stride) {
  const int t = blockIdx.x * blockDim.x + threadIdx.x, low = 2 * t - (t & (stride - 1));
  const int a = keys[low], b = keys[low + stride];
  keys[low] = min(a, b);
  keys[low + stride] = max(a, b);
}

int main() {
  const int n = 1 << 19;
  auto keys = Rng().ints(n, 0, 1 << 30);
  int* dKeys = upload(keys);
  sort_tiles<<<n / kTile, kTile / 2>>>(dKeys);
  merge_step<<<n / 512, 256>>>(dKeys, n / 2);
  for (int i = 0; i < n; i += kTile) std::sort(&keys[i], &keys[i] + kTile);
  const auto got = download(dKeys, n);
  for (int i = 0; i < n / 2; i++) expectEqual("key", i, got[i], std::min(keys[i], keys[i + n / 2]));
  return pass();
}
