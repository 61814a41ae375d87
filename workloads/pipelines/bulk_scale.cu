// Scales a long vector in place in shared memory, between bulk loads and bulk stores.
#define NAME "bulk_scale"
#include "../hopper/hopper.h"

constexpr int kChunk = 2048, kStages = 4, kThreads = 256;

__global__ void __launch_bounds__(kThreads) bulk_scale(const float* in, float* out, int steps) {
  __shared__ __align__(128) float stages[kStages][kChunk];
  __shared__ Mbarrier full[kStages];
  const auto offset = [&](int step) { return (size_t(step) * gridDim.x + blockIdx.x) * kChunk; };
  const auto fetch = [&](int step) {
    full[step % kStages].arriveExpecting(sizeof stages[0]);
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
            "r"(sharedAddress(stages[step % kStages])),
        "l"(in + offset(step)), "n"(kChunk * 4), "r"(sharedAddress(&full[step % kStages]))
        : "memory");
  };
  if (threadIdx.x == 0) {
    for (Mbarrier& each : full) each.init(1);
    fenceBarrierInit();
    for (int step = 0; step < kStages - 1; ++step) fetch(step);
  }
  __syncthreads();
  for (int step = 0; step < steps; ++step) {
    float* chunk = stages[step % kStages];
    full[step % kStages].wait(step / kStages % 2);
    for (int i = threadIdx.x; i < kChunk; i += kThreads) chunk[i] = 3 * chunk[i] + 1;
    fenceAsyncProxy();
    __syncthreads();
    if (threadIdx.x != 0) continue;
    asm volatile(
        "cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;" ::"l"(out + offset(step)),
        "r"(sharedAddress(chunk)), "n"(kChunk * 4)
        : "memory");
    tmaCommit();
    asm volatile("cp.async.bulk.wait_group.read 1;" ::: "memory");
    if (step + kStages - 1 < steps) fetch(step + kStages - 1);
  }
  if (threadIdx.x == 0) tmaWaitRead();
}

int main() {
  const int blocks = 264, steps = 12, count = blocks * steps * kChunk;
  const auto in = Rng().signedFloats(count);
  float* out = deviceAlloc<float>(count);
  bulk_scale<<<blocks, kThreads>>>(upload(in), out, steps);
  const auto got = download(out, count);
  for (int i = 0; i < count; i += 7) expectNear("out", i, got[i], 3.0 * in[i] + 1, 1e-6);
  return pass();
}
