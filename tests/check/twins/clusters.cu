// nvcc: -gencode=arch=compute_90a,code=compute_90a
// Twins whose blocks form clusters.

#include <cooperative_groups.h>

#include "hopper.h"

namespace cg = cooperative_groups;

#define MULTICAST(to, from, bytes, barrier)                                                   \
  PTX("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster " \
      "[%0], "                                                                                \
      "[%1], %2, [%3], %4;",                                                                  \
      AT(to), "l"(from), "r"(bytes), AT(&barrier), "h"(uint16_t{3}))

template <bool kBug>
__global__ void __cluster_dims__(2) read_neighbour(int* out) {
  __shared__ int tile[32];
  const auto cluster = cg::this_cluster();
  tile[threadIdx.x] = threadIdx.x;
  cluster.sync();
  const int* other = cluster.map_shared_rank(tile, cluster.block_rank() ^ 1);
  out[global_thread()] = other[threadIdx.x];  // finds race
  if (!kBug) cluster.sync();
}
TWINS(exit_while_a_neighbour_reads) { read_neighbour<kBug><<<4, 32>>>(zeros(128)); }

template <bool kBug>
__global__ void __cluster_dims__(2) exchange(int* out) {
  __shared__ int tile[32];
  const auto cluster = cg::this_cluster();
  cluster.sync();
  cluster.map_shared_rank(tile, cluster.block_rank() ^ 1)[threadIdx.x] = 7;  // finds race
  kBug ? __syncthreads() : cluster.sync();
  out[global_thread()] = tile[threadIdx.x];  // finds race
  cluster.sync();
}
TWINS(block_barrier_for_a_cluster) { exchange<kBug><<<2, 32>>>(zeros(64)); }

template <bool kBug>
__global__ void __cluster_dims__(2) spread_histogram(int* out) {
  __shared__ int bins[32];
  const auto cluster = cg::this_cluster();
  bins[threadIdx.x] = 0;  // finds race
  auto token = cluster.barrier_arrive();
  if (!kBug) cluster.barrier_wait(std::move(token));
  atomicAdd(cluster.map_shared_rank(bins, threadIdx.x % 2) + threadIdx.x / 2, 1);  // finds race
  if (kBug) cluster.barrier_wait(std::move(token));
  cluster.sync();
  out[global_thread()] = bins[threadIdx.x];
}
TWINS(cluster_barrier_not_yet_waited_for) { spread_histogram<kBug><<<2, 32>>>(zeros(64)); }

template <bool kBug>
__global__ void __cluster_dims__(2) share_tiles(const int* in, int* out) {
  __shared__ alignas(16) int tile[32];
  __shared__ uint64_t full[1];
  const auto cluster = cg::this_cluster();
  prepare(full);
  for (int round = 0; round < 2; ++round) {
    if (threadIdx.x == 0) EXPECT(full[0], 128);
    auto token = cluster.barrier_arrive();
    if (kBug && round == 1) out[256 + global_thread()] = tile[threadIdx.x];  // finds race
    __syncthreads();
    cluster.barrier_wait(std::move(token));
    if (global_thread() == 0) MULTICAST(tile, in + 32 * round, 128, full[0]);  // finds race
    WAIT(full[0], round);
    out[64 * round + global_thread()] = tile[threadIdx.x];
  }
}
TWINS(multicast_over_a_neighbours_reads) { share_tiles<kBug><<<2, 32>>>(counting(64), zeros(320)); }

template <bool kBug>
__global__ void __cluster_dims__(2) count_in_cluster(int* counter) {
  if (kBug) PTX("red.relaxed.cta.global.add.u32 [%0], 1;", "l"(counter));  // finds race
  if (!kBug) PTX("red.relaxed.cluster.global.add.u32 [%0], 1;", "l"(counter));
}
TWINS(block_scope_for_a_cluster) { count_in_cluster<kBug><<<2, 1>>>(zeros(1)); }

template <bool kBug>
__global__ void __cluster_dims__(2) greet_neighbour(int* out) {
  __shared__ int word;
  const auto cluster = cg::this_cluster();
  if (!kBug) cluster.sync();
  *cluster.map_shared_rank(&word, cluster.block_rank() ^ 1) = 7;  // finds race
  cluster.sync();
  out[blockIdx.x] = word;
}
TWINS(neighbour_may_not_have_started) { greet_neighbour<kBug><<<2, 1>>>(zeros(2)); }
