// Image filters: speckle-reducing diffusion, as a coefficient pass and an update.
#define NAME "diffusion"
#include "../reference/common.h"

__host__ __device__ float coefficient(const float* image, int x, int y, int side) {
  const float here = image[y * side + x];
  const float north = image[max(y - 1, 0) * side + x] - here;
  const float south = image[min(y + 1, side - 1) * side + x] - here;
  const float west = image[y * side + max(x - 1, 0)] - here;
  const float east = image[y * side + min(x + 1, side - 1)] - here;
  const float gradient =
      (north * north + south * south + west * west + east * east) / (here * here);
  const float laplacian = (north + south + west + east) / here, scale = 1 + 0.25f * laplacian;
  const float variation = (0.5f * gradient - laplacian * laplacian / 16) / (scale * scale);
  return fminf(fmaxf(1 / (1 + (variation - 0.05f) / 0.0525f), 0), 1);
}

__global__ void find_coefficients(const float* image, float* out, int side) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  out[y * side + x] = coefficient(image, x, y, side);
}

__global__ void diffuse(const float* image, const float* c, float* out, int side) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x == 0 || y == 0 || x == side - 1 || y == side - 1) return;
  const int i = y * side + x;
  out[i] = image[i] + 0.125f * (c[i] * (image[i - side] + image[i - 1] - 2 * image[i]) +
                                c[i + side] * (image[i + side] - image[i]) +
                                c[i + 1] * (image[i + 1] - image[i]));
}

int main() {
  const int side = 1600;
  const auto image = Rng().floats(side * side, 1, 2);
  float *dImage = upload(image), *dC = deviceAlloc<float>(side * side);
  const dim3 grid(side / 16, side / 16), block(16, 16);
  find_coefficients<<<grid, block>>>(dImage, dC, side);
  diffuse<<<grid, block>>>(dImage, dC, deviceAlloc<float>(side * side), side);
  const auto got = download(dC, side);
  for (int x = 0; x < side; x++)
    expectNear("c", x, got[x], coefficient(image.data(), x, 0, side), 1e-4);
  return pass();
}
