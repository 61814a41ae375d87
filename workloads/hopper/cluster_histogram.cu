// Limited by atomics on distributed shared memory: a histogram too large for one block, spread over
// a cluster of four.
#define NAME "cluster_histogram"
#include "hopper.h"

constexpr int BINS = 1 << 16, CLUSTER = 4,
              OWNED = BINS / CLUSTER;  // each block owns a range of the bins
constexpr int BLOCKS = 120, THREADS = 1024;

// Reads the 16-bit samples eight at a time.
__global__ void __launch_bounds__(THREADS)
    cluster_histogram(const uint4* __restrict__ in, unsigned* bins, int octets) {
  extern __shared__ unsigned local[];
  for (int b = threadIdx.x; b < OWNED; b += THREADS) local[b] = 0;
  clusterSync();

  auto count = [&](unsigned bin) {
    uint32_t counter = peerAddress(&local[bin % OWNED], bin / OWNED);
    asm volatile("red.relaxed.cluster.shared::cluster.add.u32 [%0], 1;" ::"r"(counter) : "memory");
  };
  for (int i = blockIdx.x * THREADS + threadIdx.x; i < octets; i += gridDim.x * THREADS) {
    uint4 samples = in[i];
    for (unsigned pair : {samples.x, samples.y, samples.z, samples.w}) {
      count(pair & 0xffff);
      count(pair >> 16);
    }
  }
  clusterSync();  // all counts have landed, and no block leaves while another may still reach into
                  // it

  bins += clusterRank() * OWNED;
  for (int b = threadIdx.x; b < OWNED; b += THREADS)
    if (local[b]) atomicAdd(&bins[b], local[b]);
}

int main() {
  const int n = 1 << 22;
  Rng rng;
  std::vector<uint16_t> in(n);
  for (uint16_t& v : in) v = uint16_t(rng.range(0, BINS));
  std::vector<unsigned> want(BINS);
  uint16_t* dIn = upload(in);
  unsigned* dBins = upload(want);

  cudaLaunchAttribute cluster = {};
  cluster.id = cudaLaunchAttributeClusterDimension;
  cluster.val.clusterDim = {CLUSTER, 1, 1};
  cudaLaunchConfig_t config = {};
  config.gridDim = BLOCKS;
  config.blockDim = THREADS;
  config.dynamicSmemBytes = OWNED * sizeof(unsigned);
  config.attrs = &cluster;
  config.numAttrs = 1;
  CHECK(cudaFuncSetAttribute(cluster_histogram, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             int(config.dynamicSmemBytes)));
  CHECK(cudaLaunchKernelEx(&config, cluster_histogram, reinterpret_cast<const uint4*>(dIn), dBins,
                           n / 8));

  auto got = download(dBins, BINS);
  for (uint16_t v : in) want[v]++;
  for (int b = 0; b < BINS; b++) expectEqual("bins", b, got[b], want[b]);
  release(dIn, dBins);
  return pass();
}
