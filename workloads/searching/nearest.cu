// Searching: each query's nearest point by brute force, through tiles in shared memory.
#define NAME "nearest"
#include "../reference/common.h"

__host__ __device__ float distance(float2 a, float2 b) {
  return fabsf(a.x - b.x) + fabsf(a.y - b.y);
}

__global__ void nearest_point(const float2* points, int n, const float2* queries, int* found) {
  __shared__ float2 tile[128];
  const int q = blockIdx.x * 128 + threadIdx.x;
  const float2 mine = queries[q];
  float best = INFINITY;
  int index = 0;
  for (int first = 0; first < n; first += 128) {
    __syncthreads();
    tile[threadIdx.x] = points[first + threadIdx.x];
    __syncthreads();
    for (int i = 0; i < 128; i++) {
      const float d = distance(mine, tile[i]);
      if (d < best) best = d, index = first + i;
    }
  }
  found[q] = index;
}

int main() {
  const int n = 1024, queries = 64000;
  const auto values = Rng().floats(2 * (n + queries), 0, 1);
  const auto* at = reinterpret_cast<const float2*>(values.data());
  const auto* dAt = reinterpret_cast<const float2*>(upload(values));
  int* dFound = deviceAlloc<int>(queries);
  nearest_point<<<queries / 128, 128>>>(dAt, n, dAt + n, dFound);
  const auto got = download(dFound, queries);
  for (int q = 0; q < queries; q += 997) {
    for (int i = 0; i < n; i++) {
      expectEqual("nearest", q, distance(at[n + q], at[got[q]]) <= distance(at[n + q], at[i]), 1);
    }
  }
  return pass();
}
