// Bulk and tensor copies: their latency, and their rate in one unit and in all.
#define NAME "copy_engine"
#include "../hopper/hopper.h"

constexpr int kStageBytes = 16 << 10, kStages = 8, kWidth = 4096;

struct Shared {
  char stages[kStages][kStageBytes];
  Mbarrier full[kStages];
};

// Copies `count` boxes with `depth` in flight. Each block goes round `span` boxes of its own.
__global__ void boxes(const __grid_constant__ CUtensorMap map, int row_bytes, int rows, int count,
                      int depth, int span, bool stores) {
  Shared& shared = alignedShared<Shared>();
  for (int stage = 0; stage < kStages; ++stage) shared.full[stage].init(1);
  fenceBarrierInit();
  const int across = kWidth / row_bytes;
#pragma unroll 1
  for (int step = 0; step < count + depth; ++step) {
    const int stage = step & (depth - 1), box = blockIdx.x * span + (step & (span - 1));
    if (!stores && step >= depth) shared.full[stage].wait((step & depth) == 0);
    if (step >= count) continue;
    const int x = (box & (across - 1)) * row_bytes, y = (box >> __popc(across - 1)) * rows;
    if (stores) {
      tmaStore(map, shared.stages[stage], x, y);
      tmaCommit();
      if (stage == depth - 1) tmaWaitRead();
    } else {
      shared.full[stage].arriveExpecting(row_bytes * rows);
      tmaLoad(shared.stages[stage], map, shared.full[stage], x, y);
    }
  }
}

__global__ void ranges(const char* from, int bytes, int count, int depth) {
  Shared& shared = alignedShared<Shared>();
  for (int stage = 0; stage < kStages; ++stage) shared.full[stage].init(1);
  fenceBarrierInit();
#pragma unroll 1
  for (int step = 0; step < count + depth; ++step) {
    const int stage = step & (depth - 1);
    if (step >= depth) shared.full[stage].wait((step & depth) == 0);
    if (step >= count) continue;
    shared.full[stage].arriveExpecting(bytes);
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
            "r"(sharedAddress(shared.stages[stage])),
        "l"(from + stage * kStageBytes), "r"(bytes), "r"(sharedAddress(&shared.full[stage]))
        : "memory");
  }
}

// Two warps hand a token back and forth.
__global__ void handoffs(int count) {
  __shared__ Mbarrier turn[2];
  if (threadIdx.x < 2) turn[threadIdx.x].init(1);
  __syncthreads();
  const int own = warpIndex();
#pragma unroll 1
  for (int step = 0; step < count; ++step) {
    turn[own].wait((step + 1 - own) & 1);
    if (threadIdx.x % 32 == 0) turn[1 - own].arrive();
  }
}

int main() {
  const int height = 16384;
  char* data = deviceAlloc<char>(size_t(kWidth) * height);
  CHECK(cudaMemset(data, 0, size_t(kWidth) * height));
  const int bytes = reserveShared<Shared>(boxes);
  reserveShared<Shared>(ranges);
  const auto run = [&](int blocks, int row_bytes, int rows, int count, int depth, int span,
                       bool stores = false) {
    const CUtensorMap map =
        tensorMap(data, {kWidth, height}, {row_bytes, rows}, CU_TENSOR_MAP_SWIZZLE_NONE);
    boxes<<<blocks, 1, bytes>>>(map, row_bytes, rows, count, depth, span, stores);
  };
  run(1, 128, 1, 1, 1, 1);
  run(1, 128, 1, 100, 1, 1);
  run(1, 128, 128, 100, 1, 1);
  run(1, 128, 128, 200, 8, 8);
  run(1, 32, 128, 200, 8, 8);
  run(1, 256, 64, 200, 8, 8);
  run(1, 128, 1, 800, 8, 8);
  run(132, 128, 128, 64, 8, 4);
  run(132, 128, 128, 16, 8, 16);
  run(1, 128, 128, 100, 1, 1, true);
  run(1, 128, 1, 100, 1, 1, true);
  run(132, 128, 128, 16, 8, 8, true);
  ranges<<<1, 1, bytes>>>(data, 128, 100, 1);
  ranges<<<1, 1, bytes>>>(data, kStageBytes, 200, 8);
  handoffs<<<1, 64>>>(400);
  download(data, 1);
  return pass();
}
