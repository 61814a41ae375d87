// Simulation: molecular forces over neighbour lists, in double precision.
#define NAME "lennard_jones"
#include "../reference/common.h"

constexpr int kNeighbours = 32;

__host__ __device__ double force(const double* at, const int* neighbours, int n, int i) {
  double sum = 0;
  for (int k = 0; k < kNeighbours; k++) {
    const int j = neighbours[k * n + i];
    const double dx = at[i] - at[j], dy = at[n + i] - at[n + j], dz = at[2 * n + i] - at[2 * n + j];
    const double inverse = 1 / (dx * dx + dy * dy + dz * dz + 1),
                 cube = inverse * inverse * inverse;
    sum += 24 * cube * (2 * cube - 1) * inverse * (dx + dy + dz);
  }
  return sum;
}

__global__ void pair_forces(const double* at, const int* neighbours, double* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = force(at, neighbours, n, i);
}

int main() {
  const int n = 120000;
  Rng rng;
  const auto values = rng.floats(3 * n, 0, 3);
  const std::vector<double> at(values.begin(), values.end());
  std::vector<int> neighbours(n * kNeighbours);
  for (int i = 0; i < n * kNeighbours; i++) neighbours[i] = (i + rng.range(1, 200)) % n;
  double* dOut = deviceAlloc<double>(n);
  pair_forces<<<ceilDiv(n, 128), 128>>>(upload(at), upload(neighbours), dOut, n);
  const auto got = download(dOut, n);
  for (int i = 0; i < n; i += 29)
    expectNear("force", i, got[i], force(at.data(), neighbours.data(), n, i), 1e-9);
  return pass();
}
