// Rows too long for one block, held by a cluster: one kernel normalises them, and one reverses
// them.
#define NAME "cluster_rows"
#include <cooperative_groups.h>

#include "../hopper/hopper.h"

constexpr int kBlocks = 4, kPart = 8192, kThreads = 512, kRow = kBlocks * kPart;

__global__ void __cluster_dims__(kBlocks) __launch_bounds__(kThreads)
    normalise_rows(const float* in, float* out) {
  __shared__ float sums[kThreads / 32];
  const auto cluster = cooperative_groups::this_cluster();
  float values[kPart / kThreads], squares = 0;
  for (int i = 0; i < kPart / kThreads; ++i) {
    values[i] = in[blockIdx.x * kPart + i * kThreads + threadIdx.x];
    squares += values[i] * values[i];
  }
  for (int step = 16; step > 0; step /= 2) squares += __shfl_xor_sync(FULL_WARP, squares, step);
  if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = squares;
  cluster.sync();
  float total = 0;
  for (int i = threadIdx.x % 32; i < kBlocks * kThreads / 32; i += 32)
    total += cluster.map_shared_rank(sums, i / (kThreads / 32))[i % (kThreads / 32)];
  for (int step = 16; step > 0; step /= 2) total += __shfl_xor_sync(FULL_WARP, total, step);
  for (int i = 0; i < kPart / kThreads; ++i)
    out[blockIdx.x * kPart + i * kThreads + threadIdx.x] = values[i] * rsqrtf(total);
  cluster.sync();
}

__global__ void __cluster_dims__(kBlocks) __launch_bounds__(kThreads) reverse_rows(float* rows) {
  __shared__ float part[kPart];
  const auto cluster = cooperative_groups::this_cluster();
  for (int i = threadIdx.x; i < kPart; i += kThreads) part[i] = rows[blockIdx.x * kPart + i];
  cluster.sync();
  const float* mirror = cluster.map_shared_rank(part, kBlocks - 1 - cluster.block_rank());
  for (int i = threadIdx.x; i < kPart; i += kThreads)
    rows[blockIdx.x * kPart + i] = mirror[kPart - 1 - i];
  cluster.sync();
}

int main() {
  const int rows = 160;
  const auto in = Rng().signedFloats(rows * kRow);
  float* out = deviceAlloc<float>(rows * kRow);
  normalise_rows<<<rows * kBlocks, kThreads>>>(upload(in), out);
  reverse_rows<<<rows * kBlocks, kThreads>>>(out);
  const auto got = download(out, rows * kRow);
  for (int row = 0; row < rows; row += 13) {
    double squares = 0;
    for (int i = 0; i < kRow; ++i) squares += double(in[row * kRow + i]) * in[row * kRow + i];
    for (int i = 0; i < kRow; i += 11)
      expectNear("out", i, got[row * kRow + kRow - 1 - i], in[row * kRow + i] / std::sqrt(squares),
                 1e-6);
  }
  return pass();
}
