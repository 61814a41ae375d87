// Dynamic programming: edit distances by anti-diagonals, a block for each pair.
#define NAME "edit_distance"
#include "../reference/common.h"

constexpr int kLength = 127;

__global__ void edit_distances(const int* a, const int* b, int* out) {
  __shared__ int diagonals[3][kLength + 1], other[kLength + 1];
  const int i = threadIdx.x, mine = a[blockIdx.x * blockDim.x + i];
  other[i] = b[blockIdx.x * blockDim.x + i];
  for (int d = 0; d <= 2 * kLength; d++) {
    __syncthreads();
    const int j = d - i, *last = diagonals[(d + 2) % 3], *older = diagonals[(d + 1) % 3];
    if (j < 0 || j > kLength) continue;
    diagonals[d % 3][i] =
        i == 0 || j == 0 ? d
                         : min(min(last[i], last[i - 1]) + 1, older[i - 1] + (mine != other[j]));
  }
  if (i == kLength) out[blockIdx.x] = diagonals[2 * kLength % 3][i];
}

int main() {
  const int pairs = 300, stride = kLength + 1;
  Rng rng;
  const auto a = rng.ints(pairs * stride, 0, 4), b = rng.ints(pairs * stride, 0, 4);
  int* dOut = deviceAlloc<int>(pairs);
  edit_distances<<<pairs, stride>>>(upload(a), upload(b), dOut);
  const auto got = download(dOut, pairs);
  std::vector<int> table(stride * stride);
  for (int p = 0; p < pairs; p += 7) {
    for (int c = 0; c < stride * stride; c++) {
      const int i = c / stride, j = c % stride, differ = a[p * stride + i] != b[p * stride + j];
      table[c] =
          i == 0 || j == 0
              ? i + j
              : std::min({table[c - 1] + 1, table[c - stride] + 1, table[c - stride - 1] + differ});
    }
    expectEqual("distance", p, got[p], table.back());
  }
  return pass();
}
