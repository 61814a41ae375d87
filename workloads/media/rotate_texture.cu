// Image filters: rotating a picture with a bilinear texture.
#define NAME "rotate_texture"
#include "../reference/common.h"

__global__ void rotate(cudaTextureObject_t picture, float* out, int side, float sine,
                       float cosine) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  const float u = x - side / 2, v = y - side / 2, middle = side / 2 + 0.5f;
  out[y * side + x] =
      tex2D<float>(picture, u * cosine - v * sine + middle, v * cosine + u * sine + middle);
}

int main() {
  const int side = 1792, pitch = side * sizeof(float), centre = side / 2 * (side + 1);
  const auto texels = Rng().floats(side * side, 0, 1);
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaResourceDesc resource{.resType = cudaResourceTypeArray};
  CHECK(cudaMallocArray(&resource.res.array.array, &format, side, side));
  CHECK(cudaMemcpy2DToArray(resource.res.array.array, 0, 0, texels.data(), pitch, pitch, side,
                            cudaMemcpyHostToDevice));
  cudaTextureDesc sampler{};
  sampler.addressMode[0] = sampler.addressMode[1] = cudaAddressModeClamp;
  sampler.filterMode = cudaFilterModeLinear;
  cudaTextureObject_t picture;
  CHECK(cudaCreateTextureObject(&picture, &resource, &sampler, nullptr));
  float* dOut = deviceAlloc<float>(side * side);
  rotate<<<dim3(side / 16, side / 16), dim3(16, 16)>>>(picture, dOut, side, 0.6f, 0.8f);
  expectNear("centre", 0, download(dOut + centre, 1)[0], texels[centre], 1e-5);
  return pass();
}
