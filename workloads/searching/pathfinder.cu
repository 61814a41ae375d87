// Dynamic programming: the cheapest path down a grid, several rows for each launch.
#define NAME "pathfinder"
#include "../reference/common.h"

constexpr int kBlock = 256, kRows = 16;

__global__ void descend(const int* costs, const int* above, int* below, int width) {
  __shared__ int best[kBlock];
  const int lane = threadIdx.x, x = blockIdx.x * (kBlock - 2 * kRows) + lane - kRows;
  const bool inside = x >= 0 && x < width;
  best[lane] = inside ? above[x] : 1 << 29;
  __syncthreads();
  for (int row = 0; row < kRows; row++) {
    const bool is_valid = inside && lane > row && lane < kBlock - 1 - row;
    int next = 0;
    if (is_valid)
      next = min(best[lane], min(best[lane - 1], best[lane + 1])) + costs[row * width + x];
    __syncthreads();
    if (is_valid) best[lane] = next;
    __syncthreads();
  }
  if (inside && lane >= kRows && lane < kBlock - kRows) below[x] = best[lane];
}

int main() {
  const int width = 400000;
  Rng rng;
  const auto costs = rng.ints(kRows * width, 0, 10);
  auto best = rng.ints(width, 0, 10);
  int* dBelow = deviceAlloc<int>(width);
  descend<<<ceilDiv(width, kBlock - 2 * kRows), kBlock>>>(upload(costs), upload(best), dBelow,
                                                          width);
  for (int row = 0; row < kRows; row++) {
    const auto above = best;
    for (int x = 0; x < 1000; x++) {
      best[x] =
          std::min({above[std::max(x - 1, 0)], above[x], above[x + 1]}) + costs[row * width + x];
    }
  }
  const auto got = download(dBelow, 900);
  for (int x = 0; x < 900; x++) expectEqual("cost", x, got[x], best[x]);
  return pass();
}
