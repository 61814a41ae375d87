// Sparse algebra: a banded matrix in ELLPACK form times a vector, in double precision.
#define NAME "spmv_ell"
#include "../reference/common.h"

__global__ void spmv_ellpack(const int* columns, const double* values, const double* x, double* y,
                             int rows, int width) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  double sum = 0;
  for (int e = 0; e < width; e++) {
    const int column = columns[e * rows + row];
    if (column >= 0) sum += values[e * rows + row] * x[column];
  }
  y[row] = sum;
}

int main() {
  const int rows = 200000, width = 18;
  Rng rng;
  std::vector<int> columns(rows * width);
  std::vector<double> values(rows * width), x(rows), want(rows);
  for (double& value : x) value = rng.uniform(0, 1);
  for (int i = 0; i < rows * width; i++) {
    columns[i] = rng.range(0, 8) == 0 ? -1 : (i + rng.range(0, 400)) % rows;
    values[i] = rng.uniform(0, 1);
    if (columns[i] >= 0) want[i % rows] += values[i] * x[columns[i]];
  }
  double* dY = deviceAlloc<double>(rows);
  spmv_ellpack<<<ceilDiv(rows, 256), 256>>>(upload(columns), upload(values), upload(x), dY, rows,
                                            width);
  const auto got = download(dY, rows);
  for (int row = 0; row < rows; row++) expectNear("y", row, got[row], want[row], 1e-9);
  return pass();
}
