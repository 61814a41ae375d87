// Library code: CUB's block-wide radix sort and scan.
#define NAME "cub_blocks"
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_scan.cuh>

#include "../reference/common.h"

constexpr int kThreads = 128, kItems = 8, kTile = kThreads * kItems;

__global__ void cub_sort(unsigned* keys) {
  using Sort = cub::BlockRadixSort<unsigned, kThreads, kItems>;
  __shared__ Sort::TempStorage storage;
  unsigned mine[kItems];
  keys += blockIdx.x * kTile + threadIdx.x;
  for (int i = 0; i < kItems; i++) mine[i] = keys[i * kThreads];
  Sort(storage).SortBlockedToStriped(mine, 0, 16);
  for (int i = 0; i < kItems; i++) keys[i * kThreads] = mine[i];
}

__global__ void cub_scan(unsigned* keys) {
  using Scan = cub::BlockScan<unsigned, kThreads>;
  __shared__ Scan::TempStorage storage;
  unsigned mine[kItems];
  keys += blockIdx.x * kTile + threadIdx.x * kItems;
  for (int i = 0; i < kItems; i++) mine[i] = keys[i];
  Scan(storage).InclusiveSum(mine, mine);
  for (int i = 0; i < kItems; i++) keys[i] = mine[i];
}

int main() {
  const int n = 1 << 20;
  auto keys = Rng().ints(n, 0, 1 << 16);
  unsigned* dKeys = reinterpret_cast<unsigned*>(upload(keys));
  cub_sort<<<n / kTile, kThreads>>>(dKeys);
  cub_scan<<<n / kTile, kThreads>>>(dKeys);
  const auto got = download(dKeys, n);
  for (int first = 0; first < n; first += 9 * kTile) {
    std::sort(&keys[first], &keys[first] + kTile);
    for (int i = first, sum = 0; i < first + kTile; i++)
      expectEqual("sum", i, got[i], sum += keys[i]);
  }
  return pass();
}
