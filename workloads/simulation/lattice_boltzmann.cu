// Simulation: streaming and collision on a D2Q9 lattice.
#define NAME "lattice_boltzmann"
#include "../reference/common.h"

__host__ __device__ void collide(const float* in, float* out, int size, int x, int y) {
  float f[9], density = 0, ux = 0, uy = 0;
  for (int q = 0; q < 9; q++) {
    const int cx = q % 3 - 1, cy = q / 3 - 1;
    f[q] = in[(q * size + (y - cy + size) % size) * size + (x - cx + size) % size];
    density += f[q], ux += cx * f[q], uy += cy * f[q];
  }
  ux /= density, uy /= density;
  for (int q = 0; q < 9; q++) {
    const float weight = q == 4 ? 4 / 9.f : q % 2 ? 1 / 9.f : 1 / 36.f;
    const float along = 3 * ((q % 3 - 1) * ux + (q / 3 - 1) * uy);
    const float rest =
        weight * density * (1 + along + along * along / 2 - 1.5f * (ux * ux + uy * uy));
    out[(q * size + y) * size + x] = f[q] + 1.2f * (rest - f[q]);
  }
}

__global__ void stream_collide(const float* in, float* out, int size) {
  collide(in, out, size, blockIdx.x * blockDim.x + threadIdx.x, blockIdx.y);
}

int main() {
  const int size = 1024, n = 9 * size * size;
  const auto in = Rng().floats(n, 0.1f, 0.2f);
  float* dOut = deviceAlloc<float>(n);
  stream_collide<<<dim3(size / 128, size), 128>>>(upload(in), dOut, size);
  const auto got = download(dOut, n);
  std::vector<float> want(n);
  for (int d = 0; d < size; d++) {
    collide(in.data(), want.data(), size, d, d);
    expectNear("f", d, got[d * size + d], want[d * size + d], 1e-5);
  }
  return pass();
}
