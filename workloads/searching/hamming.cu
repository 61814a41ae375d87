// Searching: the nearest binary descriptor by Hamming distance, a warp for each query.
#define NAME "hamming"
#include "../reference/common.h"

constexpr int kQueries = 2048, kKnown = 2048;

__host__ __device__ int distance(uint4 a, uint4 b) {
#ifdef __CUDA_ARCH__
  return __popc(a.x ^ b.x) + __popc(a.y ^ b.y) + __popc(a.z ^ b.z) + __popc(a.w ^ b.w);
#else
  return __builtin_popcount(a.x ^ b.x) + __builtin_popcount(a.y ^ b.y) +
         __builtin_popcount(a.z ^ b.z) + __builtin_popcount(a.w ^ b.w);
#endif
}

__global__ void match(const uint4* queries, const uint4* known, int count, int* nearest) {
  const int query = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
  const uint4 mine = queries[query];
  int best = 1 << 30;
  for (int i = lane; i < count; i += 32) best = min(best, distance(mine, known[i]) << 16 | i);
  for (int offset = 16; offset > 0; offset /= 2) {
    best = min(best, __shfl_down_sync(FULL_WARP, best, offset));
  }
  if (lane == 0) nearest[query] = best;
}

int main() {
  Rng rng;
  std::vector<uint4> all(kQueries + kKnown);
  for (uint4& each : all) each = {rng.next(), rng.next(), rng.next(), rng.next()};
  uint4* dAll = upload(all);
  int* dNearest = deviceAlloc<int>(kQueries);
  match<<<kQueries / 4, 128>>>(dAll, dAll + kQueries, kKnown, dNearest);
  int best = 1 << 30;
  for (int i = 0; i < kKnown; i++) {
    best = std::min(best, distance(all[0], all[kQueries + i]) << 16 | i);
  }
  expectEqual("nearest", 0, download(dNearest, 1)[0], best);
  return pass();
}
