// Sparse algebra: a CSR matrix times a dense one, a warp for each row.
#define NAME "spmm"
#include "../reference/common.h"

constexpr int kWidth = 64;

__global__ void sparse_times_dense(const int* starts, const int* columns, const float* values,
                                   const float2* dense, float2* out) {
  const int row = blockIdx.x * blockDim.y + threadIdx.y;
  float2 sum = {0, 0};
  for (int e = starts[row]; e < starts[row + 1]; e++) {
    const float2 pair = dense[columns[e] * (kWidth / 2) + threadIdx.x];
    sum.x += values[e] * pair.x;
    sum.y += values[e] * pair.y;
  }
  out[row * (kWidth / 2) + threadIdx.x] = sum;
}

int main() {
  const int rows = 32000;
  Rng rng;
  std::vector<int> starts(rows + 1);
  for (int row = 0; row < rows; row++) starts[row + 1] = starts[row] + rng.range(1, 30);
  const auto columns = rng.ints(starts[rows], 0, rows);
  const auto values = rng.signedFloats(starts[rows]), dense = rng.signedFloats(rows * kWidth);
  float* dOut = deviceAlloc<float>(rows * kWidth);
  sparse_times_dense<<<rows / 8, dim3(32, 8)>>>(upload(starts), upload(columns), upload(values),
                                                reinterpret_cast<float2*>(upload(dense)),
                                                reinterpret_cast<float2*>(dOut));
  double want = 0;
  for (int e = 0; e < starts[1]; e++) want += values[e] * dense[columns[e] * kWidth];
  expectNear("out", 0, download(dOut, 1)[0], want, 1e-4);
  return pass();
}
