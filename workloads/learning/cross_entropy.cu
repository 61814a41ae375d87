// Machine learning: cross-entropy loss by rows, and the gradient of an embedding table.
#define NAME "cross_entropy"
#include "../reference/common.h"

__global__ void row_loss(const float* logits, const int* labels, float* loss, int classes) {
  const int row = blockIdx.x * blockDim.y + threadIdx.y;
  const float* mine = logits + size_t(row) * classes;
  float sum = 0;
  for (int c = threadIdx.x; c < classes; c += 32) sum += expf(mine[c]);
  for (int d = 16; d > 0; d /= 2) sum += __shfl_xor_sync(FULL_WARP, sum, d);
  if (threadIdx.x == 0) loss[row] = logf(sum) - mine[labels[row]];
}

__global__ void add_gradients(const float* gradients, const int* labels, float* table, int width) {
  for (int c = threadIdx.x; c < width; c += blockDim.x) {
    atomicAdd(&table[labels[blockIdx.x] * width + c], gradients[blockIdx.x * width + c]);
  }
}

int main() {
  const int rows = 8192, classes = 1000, width = 512;
  Rng rng;
  const auto logits = rng.signedFloats(rows * classes);
  const auto labels = rng.ints(rows, 0, classes);
  float *dLogits = upload(logits), *dLoss = deviceAlloc<float>(rows);
  float* dTable = upload(std::vector<float>(classes * width));
  int* dLabels = upload(labels);
  row_loss<<<rows / 4, dim3(32, 4)>>>(dLogits, dLabels, dLoss, classes);
  add_gradients<<<rows, 128>>>(dLogits, dLabels, dTable, width);
  double sum = 0, gradient = 0;
  for (int c = 0; c < classes; c++) sum += std::exp(logits[c]);
  for (int row = 0; row < rows; row++) gradient += labels[row] == 0 ? logits[row * width] : 0;
  expectNear("loss", 0, download(dLoss, 1)[0], std::log(sum) - logits[labels[0]], 1e-3);
  expectNear("gradient", 0, download(dTable, 1)[0], gradient, 1e-3);
  return pass();
}
