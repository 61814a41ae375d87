// Graphs: one relaxation step of all-pairs shortest paths.
#define NAME "floyd_warshall"
#include "../reference/common.h"

__global__ void relax(int* distance, int n, int via) {
  const int j = blockIdx.x * blockDim.x + threadIdx.x, i = blockIdx.y;
  const int through = distance[i * n + via] + distance[via * n + j];
  if (through < distance[i * n + j]) distance[i * n + j] = through;
}

int main() {
  const int n = 2048, via = 77;
  const auto d = Rng().ints(n * n, 1, 1000);
  int* dDistance = upload(d);
  relax<<<dim3(n / 256, n), 256>>>(dDistance, n, via);
  const auto got = download(dDistance, n * n);
  for (int i = 0; i < n * n; i += 7) {
    expectEqual("d", i, got[i], std::min(d[i], d[i / n * n + via] + d[via * n + i % n]));
  }
  return pass();
}
