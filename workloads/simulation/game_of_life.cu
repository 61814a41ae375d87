// Simulation: one generation of Conway's game on a torus.
#define NAME "game_of_life"
#include "../reference/common.h"

__host__ __device__ int nextState(const int* cells, int size, int x, int y) {
  int around = 0;
  for (int dy = -1; dy <= 1; dy++) {
    for (int dx = -1; dx <= 1; dx++) {
      if (dx || dy) around += cells[((y + dy) & (size - 1)) * size + ((x + dx) & (size - 1))];
    }
  }
  return around == 3 || (around == 2 && cells[y * size + x]);
}

__global__ void life_step(const int* in, int* out, int size) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  out[y * size + x] = nextState(in, size, x, y);
}

int main() {
  const int size = 2048, n = size * size;
  const auto cells = Rng().ints(n, 0, 2);
  int* dOut = deviceAlloc<int>(n);
  life_step<<<dim3(size / 32, size / 16), dim3(32, 16)>>>(upload(cells), dOut, size);
  const auto got = download(dOut, n);
  for (int i = 0; i < n; i += 37)
    expectEqual("cell", i, got[i], nextState(cells.data(), size, i % size, i / size));
  return pass();
}
