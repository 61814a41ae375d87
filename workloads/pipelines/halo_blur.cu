// A 5 x 5 box blur whose tiles come with their halos, and zeros beyond the edges, by tensor copies.
#define NAME "halo_blur"
#include "../hopper/hopper.h"

constexpr int kWide = 64, kHigh = 32, kMargin = 4, kReach = 2;

__global__ void __launch_bounds__(256)
    halo_blur(const __grid_constant__ CUtensorMap in, float* out, int width) {
  __shared__ __align__(128) float tile[kHigh + 2 * kReach][kWide + 2 * kMargin];
  __shared__ Mbarrier loaded;
  if (threadIdx.x == 0) {
    loaded.init(1);
    fenceBarrierInit();
    loaded.arriveExpecting(sizeof tile);
    tmaLoad(tile, in, loaded, blockIdx.x * kWide - kMargin, blockIdx.y * kHigh - kReach);
  }
  __syncthreads();
  loaded.wait(0);
  const int x = threadIdx.x % kWide;
  for (int y = threadIdx.x / kWide; y < kHigh; y += 4) {
    float sum = 0;
    for (int dy = 0; dy <= 2 * kReach; ++dy)
      for (int dx = -kReach; dx <= kReach; ++dx) sum += tile[y + dy][x + kMargin + dx];
    out[(blockIdx.y * kHigh + y) * width + blockIdx.x * kWide + x] = sum / 25;
  }
}

int main() {
  const int width = 2048, height = 1536;
  const auto in = Rng().signedFloats(width * height);
  float* out = deviceAlloc<float>(width * height);
  halo_blur<<<dim3(width / kWide, height / kHigh), 256>>>(
      tensorMap(upload(in), {width, height}, {kWide + 2 * kMargin, kHigh + 2 * kReach},
                CU_TENSOR_MAP_SWIZZLE_NONE),
      out, width);
  const auto got = download(out, width * height);
  for (int at = 0; at < width * height; at += 1021) {
    double sum = 0;
    for (int y = at / width - kReach; y <= at / width + kReach; ++y)
      for (int x = at % width - kReach; x <= at % width + kReach; ++x)
        sum += y >= 0 && y < height && x >= 0 && x < width ? in[y * width + x] : 0;
    expectNear("out", at, got[at], sum / 25, 1e-5);
  }
  return pass();
}
