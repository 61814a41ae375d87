// Sorting: merging two sorted arrays, each thread finding its own diagonal.
#define NAME "merge_path"
#include "../reference/common.h"

constexpr int kEach = 8;

__global__ void merge_sorted(const int* a, const int* b, int* out, int n) {
  const int diagonal = (blockIdx.x * blockDim.x + threadIdx.x) * kEach;
  int i = max(0, diagonal - n), high = min(diagonal, n);
  while (i < high) {
    const int middle = (i + high) / 2;
    if (a[middle] <= b[diagonal - 1 - middle]) {
      i = middle + 1;
    } else {
      high = middle;
    }
  }
  for (int k = 0, j = diagonal - i; k < kEach; k++) {
    out[diagonal + k] = j >= n || (i < n && a[i] <= b[j]) ? a[i++] : b[j++];
  }
}

int main() {
  const int n = 1 << 20;
  Rng rng;
  std::vector<int> a(n), b(n), want(2 * n);
  for (int i = 1; i < n; i++) a[i] = a[i - 1] + rng.range(0, 9), b[i] = b[i - 1] + rng.range(0, 9);
  int* dOut = deviceAlloc<int>(2 * n);
  merge_sorted<<<2 * n / kEach / 128, 128>>>(upload(a), upload(b), dOut, n);
  std::merge(a.begin(), a.end(), b.begin(), b.end(), want.begin());
  const auto got = download(dOut, 2 * n);
  for (int i = 0; i < 2 * n; i++) expectEqual("out", i, got[i], want[i]);
  return pass();
}
