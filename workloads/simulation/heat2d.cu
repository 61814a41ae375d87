// Simulation: a Jacobi step of the heat equation in double precision.
#define NAME "heat2d"
#include "../reference/common.h"

__global__ void jacobi_step(const double* in, double* out, int size) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < 1 || y < 1 || x >= size - 1 || y >= size - 1) return;
  const int i = y * size + x;
  out[i] = 0.25 * (in[i - 1] + in[i + 1] + in[i - size] + in[i + size]);
}

int main() {
  const int size = 1800, n = size * size;
  const auto values = Rng().floats(n, 0, 1);
  const std::vector<double> in(values.begin(), values.end());
  double* dOut = upload(in);
  jacobi_step<<<dim3(ceilDiv(size, 32), ceilDiv(size, 8)), dim3(32, 8)>>>(upload(in), dOut, size);
  const auto got = download(dOut, n);
  for (int i = size + 5; i < n - size; i += size) {
    expectNear("u", i, got[i], 0.25 * (in[i - 1] + in[i + 1] + in[i - size] + in[i + size]), 1e-12);
  }
  return pass();
}
