// Machine learning: the assignment step of k-means, with the centres in shared memory.
#define NAME "kmeans"
#include "../reference/common.h"

constexpr int kDimensions = 8, kCentres = 24;

__host__ __device__ int nearestCentre(const float* points, int n, int p, const float* centres) {
  float x[kDimensions], least = INFINITY;
  for (int d = 0; d < kDimensions; d++) x[d] = points[d * n + p];
  int best = 0;
  for (int c = 0; c < kCentres; c++) {
    float distance = 0;
    for (int d = 0; d < kDimensions; d++) {
      const float gap = x[d] - centres[c * kDimensions + d];
      distance = fmaf(gap, gap, distance);
    }
    if (distance < least) least = distance, best = c;
  }
  return best;
}

__global__ void assign_points(const float* points, const float* centres, int* owner, int n) {
  __shared__ float local[kCentres * kDimensions];
  if (threadIdx.x < kCentres * kDimensions) local[threadIdx.x] = centres[threadIdx.x];
  __syncthreads();
  const int p = blockIdx.x * blockDim.x + threadIdx.x;
  if (p < n) owner[p] = nearestCentre(points, n, p, local);
}

int main() {
  const int n = 500000;
  Rng rng;
  const auto points = rng.floats(n * kDimensions, 0, 1);
  const auto centres = rng.floats(kCentres * kDimensions, 0, 1);
  int* dOwner = deviceAlloc<int>(n);
  assign_points<<<ceilDiv(n, 256), 256>>>(upload(points), upload(centres), dOwner, n);
  const auto got = download(dOwner, n);
  for (int p = 0; p < n; p += 31) {
    expectEqual("owner", p, got[p], nearestCentre(points.data(), n, p, centres.data()));
  }
  return pass();
}
