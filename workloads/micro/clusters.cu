// Clusters: starting them, their barrier, and the network between their units.
#define NAME "clusters"
#include "../hopper/hopper.h"

constexpr int kWords = 4096;

enum class Work { Nothing, Barriers, Chase, Loads, Stores, ScatteredAdds, Handoffs };

template <Work kWork>
__global__ void cluster_work(unsigned* out, int count, int size) {
  __shared__ __align__(16) unsigned words[kWords];
  __shared__ Mbarrier turn;
  if (count == 0) return;
  for (int i = threadIdx.x; i < kWords; i += blockDim.x) words[i] = 0;
  if (threadIdx.x == 0) turn.init(1);
  fenceBarrierInit();
  clusterSync();
  const int peer = (clusterRank() + 1) % size;
  const uint32_t theirs = peerAddress(words, peer);
  unsigned value = 0, seed = threadIdx.x * 0x9e3779b1u;
#pragma unroll 4
  for (int i = 0; i < count; ++i) {
    const uint32_t own = theirs + threadIdx.x * 16;
    if (kWork == Work::Barriers) clusterSync();
    if (kWork == Work::Chase)
      asm volatile("ld.shared::cluster.u32 %0, [%1];" : "=r"(value) : "r"(theirs + value));
    if (kWork == Work::Loads) {
      uint4 got;
      asm volatile("ld.volatile.shared::cluster.v4.u32 {%0, %1, %2, %3}, [%4];"
                   : "=r"(got.x), "=r"(got.y), "=r"(got.z), "=r"(got.w)
                   : "r"(own));
      value += got.x ^ got.y ^ got.z ^ got.w;
    }
    if (kWork == Work::Stores)
      asm volatile("st.volatile.shared::cluster.v4.u32 [%0], {%1, %1, %1, %1};" ::"r"(own), "r"(i));
    if (kWork == Work::ScatteredAdds) {
      seed = seed * 1664525 + 1013904223;
      asm volatile(
          "red.relaxed.cluster.shared::cluster.add.u32 [%0], 1;" ::"r"(theirs + (seed >> 20) * 4));
    }
    if (kWork == Work::Handoffs) {
      turn.wait((i + 1 - clusterRank()) & 1);
      turn.arriveAt(peer);
    }
  }
  clusterSync();
  if (value == 12345) *out = value;
}

template <Work kWork>
void run(unsigned* out, unsigned blocks, unsigned size, unsigned threads, int count) {
  cudaLaunchAttribute cluster = {.id = cudaLaunchAttributeClusterDimension};
  cluster.val.clusterDim = {size, 1, 1};
  const cudaLaunchConfig_t config = {
      .gridDim = blocks, .blockDim = threads, .attrs = &cluster, .numAttrs = 1};
  CHECK(cudaLaunchKernelEx(&config, cluster_work<kWork>, out, count, int(size)));
}

int main() {
  unsigned* out = deviceAlloc<unsigned>(1);
  run<Work::Nothing>(out, 2, 2, 32, 0);
  run<Work::Nothing>(out, 16384, 2, 128, 0);
  run<Work::Nothing>(out, 16384, 8, 128, 0);
  run<Work::Barriers>(out, 2, 2, 32, 100);
  run<Work::Barriers>(out, 8, 8, 512, 100);
  run<Work::Chase>(out, 2, 2, 1, 200);
  run<Work::Loads>(out, 2, 2, 1024, 100);
  run<Work::Loads>(out, 120, 4, 1024, 100);
  run<Work::Stores>(out, 2, 2, 1024, 100);
  run<Work::ScatteredAdds>(out, 2, 2, 1024, 50);
  run<Work::ScatteredAdds>(out, 120, 4, 1024, 50);
  run<Work::Handoffs>(out, 2, 2, 1, 200);
  download(out, 1);
  return pass();
}
