// Searching: every thread finds the lower bound of a random key in a sorted array.
#define NAME "binary_search"
#include "../reference/common.h"

__global__ void lower_bounds(const int* sorted, int n, const int* keys, int* found, int queries) {
  const int q = blockIdx.x * blockDim.x + threadIdx.x;
  if (q >= queries) return;
  const int key = keys[q];
  int low = 0, high = n;
  while (low < high) {
    const int middle = (low + high) / 2;
    if (sorted[middle] < key) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  found[q] = low;
}

int main() {
  const int n = 1 << 21, queries = 300000;
  std::vector<int> sorted(n);
  for (int i = 0; i < n; i++) sorted[i] = 3 * i;
  const auto keys = Rng().ints(queries, 0, 3 * n - 3);
  int* dFound = deviceAlloc<int>(queries);
  lower_bounds<<<ceilDiv(queries, 256), 256>>>(upload(sorted), n, upload(keys), dFound, queries);
  const auto got = download(dFound, queries);
  for (int q = 0; q < queries; q++) expectEqual("found", q, got[q], (keys[q] + 2) / 3);
  return pass();
}
