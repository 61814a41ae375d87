// Simulation: a checkerboard Metropolis sweep over a lattice of spins held in bytes.
#define NAME "ising"
#include "../reference/common.h"

constexpr int kSide = 2048;

__host__ __device__ signed char next_spin(const signed char* spins, int x, int y, float coupling) {
  const int around =
      spins[y * kSide + (x + 1) % kSide] + spins[y * kSide + (x + kSide - 1) % kSide] +
      spins[(y + 1) % kSide * kSide + x] + spins[(y + kSide - 1) % kSide * kSide + x];
  const int spin = spins[y * kSide + x];
  uint32_t noise = (y * kSide + x) * 0x9e3779b9u;
  noise = (noise ^ noise >> 15) * 0x85ebca6bu;
  return (noise >> 8) * 0x1p-24f < expf(-2 * coupling * spin * around) ? -spin : spin;
}

__global__ void sweep(signed char* spins, int colour, float coupling) {
  const int y = blockIdx.y, x = 2 * (blockIdx.x * blockDim.x + threadIdx.x) + (y + colour) % 2;
  spins[y * kSide + x] = next_spin(spins, x, y, coupling);
}

int main() {
  Rng rng;
  std::vector<signed char> spins(kSide * kSide);
  for (signed char& spin : spins) spin = rng.next() >> 31 ? 1 : -1;
  signed char* dSpins = upload(spins);
  sweep<<<dim3(kSide / 2 / 256, kSide), 256>>>(dSpins, 0, 0.44f);
  const auto after = download(dSpins, kSide);
  for (int x = 0; x < kSide; x += 2) {
    expectEqual("spin", x, after[x], next_spin(spins.data(), x, 0, 0.44f));
  }
  return pass();
}
