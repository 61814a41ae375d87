// Simulation: particles deposit charge on a grid with atomics, then feel its field.
#define NAME "deposit"
#include "../reference/common.h"

constexpr int kSide = 512;

__global__ void deposit_charge(const float2* places, float* grid, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const float2 p = places[i];
  const int x = p.x, y = p.y;
  const float s = p.x - x, t = p.y - y;
  atomicAdd(&grid[y * kSide + x], (1 - s) * (1 - t));
  atomicAdd(&grid[y * kSide + x + 1], s * (1 - t));
  atomicAdd(&grid[(y + 1) * kSide + x], (1 - s) * t);
  atomicAdd(&grid[(y + 1) * kSide + x + 1], s * t);
}

__global__ void push(const float2* places, const float* __restrict__ grid, float2* speeds,
                     int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const float* cell = grid + int(places[i].y) * kSide + int(places[i].x);
  speeds[i].x += cell[1] - cell[0];
  speeds[i].y += cell[kSide] - cell[0];
}

int main() {
  const int count = 700000;
  auto* dPlaces = reinterpret_cast<float2*>(upload(Rng().floats(2 * count, 0, kSide - 2)));
  float* dGrid = upload(std::vector<float>(kSide * kSide));
  deposit_charge<<<ceilDiv(count, 256), 256>>>(dPlaces, dGrid, count);
  push<<<ceilDiv(count, 256), 256>>>(dPlaces, dGrid, upload(std::vector<float2>(count)), count);
  double charge = 0;
  for (float cell : download(dGrid, kSide * kSide)) charge += cell;
  expectNear("charge", 0, charge, count, 1);
  return pass();
}
