// Graphs: one round of shortest paths over adjacency lists of uneven length.
#define NAME "bellman_ford"
#include "../reference/common.h"

__global__ void relax(const int* first, const int* targets, const int* weights, const int* before,
                      int* after, int nodes) {
  const int node = blockIdx.x * blockDim.x + threadIdx.x;
  if (node >= nodes) return;
  int best = before[node];
  for (int edge = first[node]; edge < first[node + 1]; edge++) {
    best = min(best, before[targets[edge]] + weights[edge]);
  }
  after[node] = best;
}

int main() {
  const int nodes = 150000;
  Rng rng;
  std::vector<int> first = {0};
  for (int node = 0; node < nodes; node++) {
    first.push_back(first.back() + (rng.range(0, 20) == 0 ? rng.range(20, 60) : rng.range(1, 8)));
  }
  const auto targets = rng.ints(first.back(), 0, nodes), weights = rng.ints(first.back(), 1, 9);
  const auto before = rng.ints(nodes, 0, 1000);
  int* dAfter = deviceAlloc<int>(nodes);
  relax<<<ceilDiv(nodes, 256), 256>>>(upload(first), upload(targets), upload(weights),
                                      upload(before), dAfter, nodes);
  const auto after = download(dAfter, nodes);
  for (int node = 0; node < nodes; node += 97) {
    int best = before[node];
    for (int e = first[node]; e < first[node + 1]; e++) {
      best = std::min(best, before[targets[e]] + weights[e]);
    }
    expectEqual("distance", node, after[node], best);
  }
  return pass();
}
