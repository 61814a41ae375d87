// Graphics: the nearest of many spheres along each pixel's ray.
#define NAME "ray_spheres"
#include "../reference/common.h"

constexpr int kSpheres = 32;

__host__ __device__ float depth(const float4* spheres, int x, int y, int size) {
  const float u = float(x) / size - 0.5f, v = float(y) / size - 0.5f;
  const float scale = 1 / sqrtf(u * u + v * v + 1);
  float nearest = 100;
  for (int s = 0; s < kSpheres; s++) {
    const float4 c = spheres[s];
    const float along = (c.x * u + c.y * v + c.z) * scale;
    const float inside = c.w * c.w - (c.x * c.x + c.y * c.y + c.z * c.z - along * along);
    if (inside > 0) nearest = fminf(nearest, along - sqrtf(inside));
  }
  return nearest;
}

__global__ void cast_rays(const float4* spheres, float* image, int size) {
  const int x = blockIdx.x * 8 + threadIdx.x, y = blockIdx.y * 8 + threadIdx.y;
  image[y * size + x] = depth(spheres, x, y, size);
}

int main() {
  const int size = 768;
  Rng rng;
  std::vector<float4> spheres(kSpheres);
  for (float4& s : spheres) s = {rng.uniform(-4, 4), rng.uniform(-4, 4), rng.uniform(8, 12), 1};
  float* dImage = deviceAlloc<float>(size * size);
  cast_rays<<<dim3(size / 8, size / 8), dim3(8, 8)>>>(upload(spheres), dImage, size);
  const auto got = download(dImage, size * size);
  int wrong = 0;  // A ray that grazes a sphere may fall on either side.
  for (int d = 0; d < size; d++)
    wrong += fabs(got[d * size + d] - depth(spheres.data(), d, d, size)) > 0.01;
  expectNear("wrong pixels", 0, wrong, 0, 3);
  return pass();
}
