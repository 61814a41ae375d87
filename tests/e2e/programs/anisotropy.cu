// Samples a texture that asks for anisotropic filtering, by gradients if there is an argument.

#include "show.h"

__global__ void sample(cudaTextureObject_t texture, float* out, bool by_gradients) {
  *out =
      by_gradients ? tex2DGrad<float>(texture, 0, 0, {4, 0}, {0, 1}) : tex2D<float>(texture, 0, 0);
}

int main(int count, char**) {
  float* texels = upload(std::vector<float>(8, 3));
  cudaResourceDesc resource{cudaResourceTypePitch2D};
  resource.res.pitch2D = {texels, cudaCreateChannelDesc<float>(), 8, 1, 32};
  cudaTextureDesc sampler{};
  sampler.maxAnisotropy = 8;
  cudaTextureObject_t texture = 0;
  CHECK(cudaCreateTextureObject(&texture, &resource, &sampler, nullptr));
  sample<<<1, 1>>>(texture, texels + 1, count > 1);
  show("sample", texels + 1, 1);
}
