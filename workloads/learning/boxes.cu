// Tiny grids: overlaps of detected boxes as bit masks, then one warp that suppresses them.
#define NAME "boxes"
#include "../reference/common.h"

constexpr int kBoxes = 1024, kWords = kBoxes / 32;

__host__ __device__ bool overlap(float4 a, float4 b) {
  const float width = fmaxf(fminf(a.z, b.z) - fmaxf(a.x, b.x), 0);
  const float both = width * fmaxf(fminf(a.w, b.w) - fmaxf(a.y, b.y), 0);
  return both / ((a.z - a.x) * (a.w - a.y) + (b.z - b.x) * (b.w - b.y) - both) > 0.5f;
}

__global__ void find_overlaps(const float4* boxes, uint32_t* masks) {
  __shared__ float4 others[32];
  others[threadIdx.x] = boxes[blockIdx.x * 32 + threadIdx.x];
  __syncthreads();
  const int mine = blockIdx.y * 32 + threadIdx.x;
  uint32_t mask = 0;
  for (int i = 0; i < 32; i++) {
    if (blockIdx.x * 32 + i > mine && overlap(boxes[mine], others[i])) mask |= 1u << i;
  }
  masks[mine * kWords + blockIdx.x] = mask;
}

__global__ void suppress(const uint32_t* masks, int* kept) {
  uint32_t removed = 0;
  int count = 0;
  for (int box = 0; box < kBoxes; box++) {
    if (__shfl_sync(FULL_WARP, removed, box / 32) >> box % 32 & 1) continue;
    removed |= masks[box * kWords + threadIdx.x];
    count++;
  }
  if (threadIdx.x == 0) *kept = count;
}

int main() {
  Rng rng;
  std::vector<float4> boxes(kBoxes), kept;
  for (float4& box : boxes) {
    const float x = rng.range(0, 60), y = rng.range(0, 60);
    box = {x, y, x + rng.range(10, 20), y + rng.range(10, 20)};
    const auto hides = [&](float4 earlier) { return overlap(earlier, box); };
    if (std::none_of(kept.begin(), kept.end(), hides)) kept.push_back(box);
  }
  uint32_t* dMasks = deviceAlloc<uint32_t>(kBoxes * kWords);
  int* dKept = deviceAlloc<int>(1);
  find_overlaps<<<dim3(kWords, kWords), 32>>>(upload(boxes), dMasks);
  suppress<<<1, 32>>>(dMasks, dKept);
  expectEqual("kept", 0, download(dKept, 1)[0], kept.size());
  return pass();
}
