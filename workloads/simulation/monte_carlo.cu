// Simulation: random walks of an asset price, with Box-Muller normals.
#define NAME "monte_carlo"
#include "../reference/common.h"

__host__ __device__ float nextUniform(uint32_t& state) {
  state ^= state << 13;
  state ^= state >> 17;
  state ^= state << 5;
  return ((state >> 8) + 1) / 16777217.0f;
}

__host__ __device__ float walk(uint32_t path, int steps) {
  uint32_t state = path * 2654435761u + 1;
  float price = 100;
  for (int step = 0; step < steps; step++) {
    const float radius = sqrtf(-2 * logf(nextUniform(state)));
    price *= expf(0.001f + 0.02f * radius * cosf(6.2831853f * nextUniform(state)));
  }
  return price;
}

__global__ void price_paths(float* prices, int steps) {
  const int path = blockIdx.x * blockDim.x + threadIdx.x;
  prices[path] = walk(path, steps);
}

int main() {
  const int paths = 1 << 17, steps = 20;
  float* dPrices = deviceAlloc<float>(paths);
  price_paths<<<paths / 256, 256>>>(dPrices, steps);
  const auto got = download(dPrices, paths);
  for (int path = 0; path < paths; path += 61)
    expectNear("price", path, got[path], walk(path, steps), 0.05);
  return pass();
}
