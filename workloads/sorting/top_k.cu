// Sorting: each thread keeps its row's largest values by insertion; blocks sort by odd-even swaps.
#define NAME "top_k"
#include "../reference/common.h"

constexpr int kKept = 8, kTile = 128;

__global__ void keep_largest(const float* scores, float* out, int rows, int width) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  float best[kKept] = {};
  for (int i = 0; i < width; i++) {
    const float score = scores[i * rows + row];
    if (score <= best[kKept - 1]) continue;
    int at = kKept - 1;
    for (; at > 0 && best[at - 1] < score; at--) best[at] = best[at - 1];
    best[at] = score;
  }
  for (int k = 0; k < kKept; k++) out[row * kKept + k] = best[k];
}

__global__ void odd_even_sort(float* data) {
  __shared__ float tile[kTile];
  float* mine = data + blockIdx.x * kTile;
  for (int i = threadIdx.x; i < kTile; i += blockDim.x) tile[i] = mine[i];
  for (int phase = 0; phase < kTile; phase++) {
    __syncthreads();
    const int i = 2 * threadIdx.x + phase % 2;
    if (i + 1 < kTile && tile[i] > tile[i + 1]) {
      const float larger = tile[i];
      tile[i] = tile[i + 1];
      tile[i + 1] = larger;
    }
  }
  __syncthreads();
  for (int i = threadIdx.x; i < kTile; i += blockDim.x) mine[i] = tile[i];
}

int main() {
  const int rows = 1 << 15, width = 64;
  const auto scores = Rng().floats(rows * width, 0, 1);
  float* dOut = deviceAlloc<float>(rows * kKept);
  keep_largest<<<rows / 128, 128>>>(upload(scores), dOut, rows, width);
  odd_even_sort<<<rows * kKept / kTile, kTile / 2>>>(dOut);
  float largest = 0;
  for (int i = 0; i < rows * width; i++) {
    if (i % rows < kTile / kKept) largest = std::max(largest, scores[i]);
  }
  expectNear("largest", 0, download(dOut, kTile).back(), largest, 0);
  return pass();
}
