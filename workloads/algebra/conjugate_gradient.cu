// Sparse algebra: a step of conjugate gradients on a 5-point Laplacian, in double precision.
#define NAME "conjugate_gradient"
#include "../reference/common.h"

constexpr int kSide = 1024, kCells = kSide * kSide;

__global__ void apply(const double* p, double* q) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  const int i = y * kSide + x;
  double sum = 4 * p[i];
  if (x > 0) sum -= p[i - 1];
  if (x + 1 < kSide) sum -= p[i + 1];
  if (y > 0) sum -= p[i - kSide];
  if (y + 1 < kSide) sum -= p[i + kSide];
  q[i] = sum;
}

__global__ void dot(const double* p, const double* q, double* total) {
  double sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < kCells; i += gridDim.x * blockDim.x) {
    sum += p[i] * q[i];
  }
  for (int offset = 16; offset > 0; offset /= 2) sum += __shfl_down_sync(FULL_WARP, sum, offset);
  if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
}

__global__ void advance(double* x, double* r, const double* p, const double* q, const double* pq) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const double length = kCells / *pq;
  x[i] += length * p[i];
  r[i] -= length * q[i];
}

int main() {
  const std::vector<double> ones(kCells, 1);
  double *dP = upload(ones), *dQ = upload(ones), *dX = upload(ones);
  double* dTotal = upload(std::vector<double>(1));
  apply<<<dim3(kSide / 32, kSide / 8), dim3(32, 8)>>>(dP, dQ);
  dot<<<264, 256>>>(dP, dQ, dTotal);
  advance<<<kCells / 256, 256>>>(dX, upload(ones), dP, dQ, dTotal);
  expectNear("x", 0, download(dX, 1)[0], 1 + kSide / 4.0, 1e-9);
  return pass();
}
