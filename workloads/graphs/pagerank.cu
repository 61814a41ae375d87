// Graphs: one PageRank step, by pushing with atomics and by pulling.
#define NAME "pagerank"
#include "../reference/common.h"

constexpr int kDegree = 8;

__global__ void push_ranks(const int* edges, const float* rank, float* next, int n) {
  const int v = blockIdx.x * blockDim.x + threadIdx.x;
  if (v >= n) return;
  const float share = rank[v] / kDegree;
  for (int e = 0; e < kDegree; e++) atomicAdd(&next[edges[v * kDegree + e]], share);
}

__global__ void pull_ranks(const int* edges, const float* rank, float* next, int n) {
  const int v = blockIdx.x * blockDim.x + threadIdx.x;
  if (v >= n) return;
  float sum = 0;
  for (int e = 0; e < kDegree; e++) sum += rank[edges[v * kDegree + e]];
  next[v] = 0.15f + 0.85f * sum / kDegree;
}

int main() {
  const int n = 250000;
  Rng rng;
  const auto edges = rng.ints(n * kDegree, 0, n);
  const auto rank = rng.floats(n, 0, 1);
  std::vector<float> pushed(n);
  const int* dEdges = upload(edges);
  float *dRank = upload(rank), *dPushed = upload(pushed), *dPulled = deviceAlloc<float>(n);
  push_ranks<<<ceilDiv(n, 256), 256>>>(dEdges, dRank, dPushed, n);
  pull_ranks<<<ceilDiv(n, 256), 256>>>(dEdges, dRank, dPulled, n);
  for (int e = 0; e < n * kDegree; e++) pushed[edges[e]] += rank[e / kDegree] / kDegree;
  const auto gotPushed = download(dPushed, n), gotPulled = download(dPulled, n);
  for (int v = 0; v < n; v++) {
    float sum = 0;
    for (int e = 0; e < kDegree; e++) sum += rank[edges[v * kDegree + e]];
    expectNear("pushed", v, gotPushed[v], pushed[v], 1e-4);
    expectNear("pulled", v, gotPulled[v], 0.15f + 0.85f * sum / kDegree, 1e-4);
  }
  return pass();
}
