// Library code: column statistics with cooperative groups, and a colour conversion.
#define NAME "group_statistics"
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

#include "../reference/common.h"
namespace cg = cooperative_groups;

__global__ void channel_sums(const uchar4* pixels, int* sums, int n) {
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  int red = 0, green = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    red += pixels[i].x;
    green += pixels[i].y;
  }
  red = cg::reduce(warp, red, cg::plus<int>());
  green = cg::reduce(warp, green, cg::plus<int>());
  if (warp.thread_rank() == 0) atomicAdd(&sums[0], red), atomicAdd(&sums[1], green);
}

__global__ void to_grey(const uchar4* pixels, uint8_t* grey, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  const uchar4 p = pixels[i];
  grey[i] = 0.299f * p.x + 0.587f * p.y + 0.114f * p.z;
}

int main() {
  const int n = 1920 * 1080 * 2;
  const auto words = Rng().ints(n, 0, 1 << 24);
  const uchar4* dPixels = reinterpret_cast<uchar4*>(upload(words));
  int* dSums = upload(std::vector<int>(2));
  uint8_t* dGrey = deviceAlloc<uint8_t>(n);
  channel_sums<<<528, 256>>>(dPixels, dSums, n);
  to_grey<<<ceilDiv(n, 1024), 1024>>>(dPixels, dGrey, n);
  const auto grey = download(dGrey, n);
  int red = 0;
  for (int i = 0; i < n; i++) {
    const int w = words[i];
    red += w & 255;
    expectNear("grey", i, grey[i], 0.299 * (w & 255) + 0.587 * (w >> 8 & 255) + 0.114 * (w >> 16),
               1.01);
  }
  expectEqual("red", 0, download(dSums, 2)[0], red);
  return pass();
}
