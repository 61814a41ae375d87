// Graphs: one round of connected components over an edge list, with atomicMin.
#define NAME "label_propagation"
#include "../reference/common.h"

__global__ void hook_labels(const int2* edges, const int* before, int* after, int count) {
  const int e = blockIdx.x * blockDim.x + threadIdx.x;
  if (e >= count) return;
  const int2 edge = edges[e];
  const int a = before[edge.x], b = before[edge.y];
  if (a != b) atomicMin(&after[a > b ? edge.x : edge.y], min(a, b));
}

int main() {
  const int vertices = 400000, count = 1000000;
  Rng rng;
  const auto ends = rng.ints(2 * count, 0, vertices), labels = rng.ints(vertices, 0, vertices);
  int* dAfter = upload(labels);
  hook_labels<<<ceilDiv(count, 256), 256>>>(reinterpret_cast<int2*>(upload(ends)), upload(labels),
                                            dAfter, count);
  auto want = labels;
  for (int i = 0; i < 2 * count; i++) want[ends[i]] = std::min(want[ends[i]], labels[ends[i ^ 1]]);
  const auto got = download(dAfter, vertices);
  for (int v = 0; v < vertices; v++) expectEqual("label", v, got[v], want[v]);
  return pass();
}
