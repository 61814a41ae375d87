// Graphs: counting triangles by intersecting sorted lists of neighbours.
#define NAME "triangles"
#include "../reference/common.h"

constexpr int kDegree = 16;

__host__ __device__ int common(const int* lists, int edge) {
  const int *a = lists + edge / kDegree * kDegree, *b = lists + lists[edge] * kDegree;
  int count = 0;
  for (int i = 0, j = 0; i < kDegree && j < kDegree;) {
    const int x = a[i], y = b[j];
    count += x == y;
    i += x <= y;
    j += y <= x;
  }
  return count;
}

__global__ void count_triangles(const int* lists, int edges, int* total) {
  const int edge = blockIdx.x * blockDim.x + threadIdx.x;
  int count = edge < edges ? common(lists, edge) : 0;
  for (int d = 16; d > 0; d /= 2) count += __shfl_down_sync(FULL_WARP, count, d);
  if (threadIdx.x % 32 == 0) atomicAdd(total, count);
}

int main() {
  const int vertices = 30000, edges = vertices * kDegree;
  auto lists = Rng().ints(edges, 0, 400);
  for (int e = 0; e < edges; e++) lists[e] = (lists[e] + e / kDegree) % vertices;
  for (int e = 0; e < edges; e += kDegree)
    std::sort(lists.begin() + e, lists.begin() + e + kDegree);
  int* dTotal = upload(std::vector<int>(1));
  count_triangles<<<ceilDiv(edges, 256), 256>>>(upload(lists), edges, dTotal);
  int want = 0;
  for (int e = 0; e < edges; e++) want += common(lists.data(), e);
  expectEqual("triangles", 0, download(dTotal, 1)[0], want);
  return pass();
}
