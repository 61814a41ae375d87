// Machine learning: the gates of an LSTM step, and the gradient of their bias.
#define NAME "lstm_cell"
#include "../reference/common.h"

constexpr int kBatch = 512, kHidden = 1024;

__host__ __device__ float sigmoid(float x) { return 1 / (1 + expf(-x)); }

__host__ __device__ float next_cell(const float* gate, float cell) {
  return sigmoid(gate[kHidden]) * cell + sigmoid(gate[0]) * tanhf(gate[2 * kHidden]);
}

__global__ void step(const float* gates, float* cells, float* hidden) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const float* gate = gates + i / kHidden * 4 * kHidden + i % kHidden;
  const float cell = next_cell(gate, cells[i]);
  cells[i] = cell;
  hidden[i] = sigmoid(gate[3 * kHidden]) * tanhf(cell);
}

__global__ void bias_gradient(const float* gates, float* sums, int rows, int columns) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int row = 0; row < rows; row++) sum += gates[row * columns + column];
  sums[column] = sum;
}

int main() {
  Rng rng;
  const auto gates = rng.floats(4 * kBatch * kHidden, -3, 3);
  const auto cells = rng.floats(kBatch * kHidden, -1, 1);
  float *dGates = upload(gates), *dCells = upload(cells), *dOut = deviceAlloc<float>(cells.size());
  step<<<cells.size() / 256, 256>>>(dGates, dCells, dOut);
  bias_gradient<<<4 * kHidden / 128, 128>>>(dGates, dOut, kBatch, 4 * kHidden);
  const auto after = download(dCells, kHidden);
  for (int i = 0; i < kHidden; i++) {
    expectNear("cell", i, after[i], next_cell(&gates[i], cells[i]), 1e-5);
  }
  return pass();
}
