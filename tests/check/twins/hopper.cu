// nvcc: -gencode=arch=compute_90a,code=compute_90a -lcuda
#include <cooperative_groups.h>
#include <cuda.h>
#include <cuda_fp16.h>

#include "twins.h"

namespace cg = cooperative_groups;

// Macros, so that each has the line of its use.
#define AT(pointer) "r"(static_cast<unsigned>(__cvta_generic_to_shared(pointer)))
#define PTX(text, ...) asm volatile(text ::__VA_ARGS__ : "memory")
#define INIT(barrier, count) PTX("mbarrier.init.shared.b64 [%0], %1;", AT(&barrier), "r"(count))
#define ARRIVE(barrier) PTX("mbarrier.arrive.shared.b64 _, [%0];", AT(&barrier))
#define EXPECT(barrier, bytes) \
  PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;", AT(&barrier), "r"(bytes))
#define WAIT(barrier, parity)                                                                     \
  PTX("{ .reg .pred p; AGAIN: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra AGAIN; }", \
      AT(&barrier), "r"(parity))
#define LOAD(to, from, bytes, barrier)                                                           \
  PTX("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];", \
      AT(to), "l"(from), "r"(bytes), AT(&barrier))
#define LOAD_BOX(to, map, row, barrier)                                                         \
  PTX("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, " \
      "{0, %2}], [%3];",                                                                        \
      AT(to), "l"(&map), "r"(row), AT(&barrier))
#define MULTICAST(to, from, bytes, barrier)                                                   \
  PTX("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster " \
      "[%0], "                                                                                \
      "[%1], %2, [%3], %4;",                                                                  \
      AT(to), "l"(from), "r"(bytes), AT(&barrier), "h"(uint16_t{3}))
#define STORE(to, from, bytes)                                                                   \
  PTX("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2; cp.async.bulk.commit_group;", \
      "l"(to), AT(from), "r"(bytes))
#define AWAIT_READS() PTX("cp.async.bulk.wait_group.read 0;")
#define AWAIT_STORES() PTX("cp.async.bulk.wait_group 0;")
#define FENCE_PROXY() PTX("fence.proxy.async;")
#define REDIRECT(map, address) \
  PTX("tensormap.replace.tile.global_address.global.b1024.b64 [%0], %1;", "l"(map), "l"(address))
#define MULTIPLY(sums, tile)                                                                      \
  asm volatile(                                                                                   \
      "wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, " \
      "%3}, %4, %4, 1, 1, 1, 0, 0; wgmma.commit_group.sync.aligned;"                              \
      : "+f"(sums.x), "+f"(sums.y), "+f"(sums.z), "+f"(sums.w)                                    \
      : "l"(descriptor_of(tile))                                                                  \
      : "memory")
#define AWAIT_PRODUCTS(left, sums)                        \
  asm volatile("wgmma.wait_group.sync.aligned " #left ";" \
               : "+f"(sums.x), "+f"(sums.y), "+f"(sums.z), "+f"(sums.w)::"memory")

constexpr int kTileBytes = 64 * 16 * sizeof(half);
constexpr int kTileWords = kTileBytes / sizeof(int);
using Tile = int[kTileWords];

__device__ uint64_t descriptor_of(const void* tile) {
  return __cvta_generic_to_shared(tile) >> 4 | uint64_t{128 / 16} << 16 | uint64_t{256 / 16} << 32;
}

/// For boxes of 8 rows of 32 words.
CUtensorMap map_of(int* data, cuuint64_t rows, CUtensorMapSwizzle swizzle = {}) {
  CUtensorMap map;
  const cuuint64_t extents[] = {32, rows}, strides[] = {128};
  const cuuint32_t box[] = {32, 8}, steps[] = {1, 1};
  cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 2, data, extents, strides, box, steps,
                         {}, swizzle, {}, {});
  return map;
}

/// Sets up mbarriers that each await one arrival.
template <int kCount>
__device__ void prepare(uint64_t (&barriers)[kCount]) {
  for (int i = 0; threadIdx.x == 0 && i < kCount; ++i) INIT(barriers[i], 1);
  __syncthreads();
}

template <bool kBug>
__global__ void read_box(const __grid_constant__ CUtensorMap map, int* out) {
  __shared__ alignas(128) int box[8][32];
  __shared__ uint64_t full[1];
  prepare(full);
  if (threadIdx.x == 0) EXPECT(full[0], 1024);
  if (threadIdx.x == 0) LOAD_BOX(box, map, 0, full[0]);  // finds race
  if (kBug) __syncthreads();
  if (!kBug) WAIT(full[0], 0);
  out[threadIdx.x] = box[threadIdx.x / 32][threadIdx.x % 32];  // finds race
  WAIT(full[0], 0);
}
TWINS(box_read_before_its_mbarrier) {
  read_box<kBug><<<1, 256>>>(map_of(counting(512), 16), zeros(256));
}

template <bool kBug>
__global__ void two_loads(const int* in, int* out) {
  __shared__ alignas(16) int tiles[2][32];
  __shared__ uint64_t full[2];
  prepare(full);
  for (int i = 0; threadIdx.x == 0 && i < 2; ++i) {
    EXPECT(full[i], 128);
    LOAD(tiles[i], in + 32 * i, 128, full[i]);  // finds race
  }
  WAIT(full[kBug ? 1 : 0], 0);
  out[threadIdx.x] = tiles[0][threadIdx.x];  // finds race
  for (uint64_t& barrier : full) WAIT(barrier, 0);
}
TWINS(other_stages_mbarrier) { two_loads<kBug><<<1, 32>>>(counting(64), zeros(32)); }

template <bool kBug>
__global__ void two_rounds(const int* in, int* out) {
  __shared__ alignas(16) int tile[32];
  __shared__ uint64_t full[1];
  prepare(full);
  for (int round = 0; round < 2; ++round) {
    __syncthreads();
    if (threadIdx.x == 32) EXPECT(full[0], 128);
    if (threadIdx.x == 32) LOAD(tile, in + 32 * round, 128, full[0]);  // finds race
    if (threadIdx.x < 32) WAIT(full[0], kBug ? 0 : round);
    if (threadIdx.x < 32) out[32 * round + threadIdx.x] = tile[threadIdx.x];  // finds race
  }
  if (threadIdx.x == 32) WAIT(full[0], 1);
}
TWINS(parity_is_never_flipped) { two_rounds<kBug><<<1, 64>>>(counting(64), zeros(64)); }

__global__ void expect_some(const int* in, int expected, int* out) {
  __shared__ alignas(16) int tile[32];
  __shared__ uint64_t full[1];
  prepare(full);
  if (threadIdx.x == 0) EXPECT(full[0], expected);
  if (threadIdx.x == 0) LOAD(tile, in, 128, full[0]);
  WAIT(full[0], 0);  // finds deadlock
  out[threadIdx.x] = tile[threadIdx.x];
}
TWINS(expects_more_bytes_than_come) {
  expect_some<<<1, 32>>>(counting(32), kBug ? 256 : 128, zeros(32));
}

__global__ void expect_first(const int* in, int expected, int* out) {
  __shared__ alignas(16) int tiles[2][32];
  __shared__ uint64_t full[1];
  prepare(full);
  if (threadIdx.x == 0) {
    EXPECT(full[0], expected);
    LOAD(tiles[0], in, 128, full[0]);
    LOAD(tiles[1], in + 32, 128, full[0]);  // finds race
  }
  WAIT(full[0], 0);
  out[threadIdx.x] = tiles[0][threadIdx.x] + tiles[1][threadIdx.x];  // finds race
}
TWINS(expects_only_one_of_two_copies) {
  expect_first<<<1, 32>>>(counting(64), kBug ? 128 : 256, zeros(32));
}

template <bool kBug>
__global__ void reload(const int* in, int* out) {
  __shared__ alignas(16) int tile[64];
  __shared__ uint64_t full[1];
  prepare(full);
  for (int round = 0; round < 2; ++round) {
    if (threadIdx.x == 0) EXPECT(full[0], 256);
    if (threadIdx.x == 0) LOAD(tile, in + 64 * round, 256, full[0]);  // finds race
    WAIT(full[0], round);
    out[64 * round + threadIdx.x] = tile[threadIdx.x];  // finds race
    if (!kBug) __syncthreads();
  }
}
TWINS(stage_reloaded_under_its_readers) { reload<kBug><<<1, 32>>>(counting(128), zeros(128)); }

template <bool kBug>
__global__ void use_at_once(const int* in, int* out) {
  __shared__ alignas(16) int tile[64];
  __shared__ uint64_t full;
  if (threadIdx.x == 0) INIT(full, 1);  // finds race
  if (!kBug) __syncthreads();
  if (threadIdx.x == 0) EXPECT(full, 256);
  if (threadIdx.x == 0) LOAD(tile, in, 256, full);
  WAIT(full, 0);  // finds race
  out[threadIdx.x] = tile[threadIdx.x];
}
TWINS(mbarrier_used_before_it_is_set_up) { use_at_once<kBug><<<1, 64>>>(counting(64), zeros(64)); }

template <bool kBug>
__global__ void pipeline(const int* in, float4* out) {
  __shared__ alignas(128) Tile stage;
  __shared__ uint64_t barriers[2];
  auto& [full, empty] = barriers;
  prepare(barriers);
  float4 sums{};
  for (int step = 0; step < 2; ++step) {
    if (threadIdx.x == 128) {
      WAIT(empty, (step + 1) % 2);
      EXPECT(full, kTileBytes);
      LOAD(stage, in + step * kTileWords, kTileBytes, full);  // finds race
    } else if (threadIdx.x < 128) {
      WAIT(full, step);
      MULTIPLY(sums, stage);  // finds race
      if (kBug) PTX("bar.sync 1, 128;");
      if (!kBug) AWAIT_PRODUCTS(0, sums);
      if (threadIdx.x == 0) ARRIVE(empty);
    }
  }
  if (threadIdx.x >= 128) return;
  AWAIT_PRODUCTS(0, sums);
  out[threadIdx.x] = sums;
}
TWINS(stage_released_before_its_product_ends) {
  pipeline<kBug><<<1, 160>>>(zeros(2 * kTileWords), zeros<float4>(128));
}

__device__ void clear(Tile& tile) {
  for (int i = threadIdx.x; i < kTileWords; i += blockDim.x) tile[i] = 0;
  FENCE_PROXY();
  __syncthreads();
}

template <bool kBug>
__global__ void overwrite_operand(float4* out) {
  __shared__ alignas(128) Tile tiles[2];
  for (Tile& tile : tiles) clear(tile);
  float4 first{}, second{};
  MULTIPLY(first, tiles[0]);
  MULTIPLY(second, tiles[1]);  // finds race
  AWAIT_PRODUCTS(1, first);
  __syncthreads();
  tiles[kBug ? 1 : 0][threadIdx.x] = 1;  // finds race
  AWAIT_PRODUCTS(0, second);
  out[threadIdx.x] = {first.x, second.x, tiles[0][threadIdx.x] == 2 ? 1.0F : 0.0F};
}
TWINS(one_group_too_few_awaited) { overwrite_operand<kBug><<<1, 128>>>(zeros<float4>(128)); }

template <bool kBug>
__global__ void store_sums(float4* out) {
  __shared__ alignas(128) Tile tile;
  clear(tile);
  float4 sums{};
  MULTIPLY(sums, tile);  // finds race
  if (!kBug) AWAIT_PRODUCTS(0, sums);
  out[threadIdx.x] = sums;  // finds race
  AWAIT_PRODUCTS(0, sums);
}
TWINS(accumulator_stored_in_flight) { store_sums<kBug><<<1, 128>>>(zeros<float4>(128)); }

template <bool kBug>
__global__ void rescale(float scale, float4* out) {
  __shared__ alignas(128) Tile tile;
  clear(tile);
  float4 sums{};
  MULTIPLY(sums, tile);  // finds race
  if (kBug) AWAIT_PRODUCTS(1, sums);
  if (!kBug) AWAIT_PRODUCTS(0, sums);
  sums.x *= scale;  // finds race
  MULTIPLY(sums, tile);
  AWAIT_PRODUCTS(0, sums);
  out[threadIdx.x] = sums;
}
TWINS(accumulator_scaled_in_flight) { rescale<kBug><<<1, 128>>>(2, zeros<float4>(128)); }

template <bool kBug>
__global__ void multiply_own(float4* out) {
  __shared__ alignas(128) Tile tile;
  for (int i = threadIdx.x; i < kTileWords; i += 128) tile[i] = 0;  // finds race
  if (!kBug) FENCE_PROXY();
  __syncthreads();
  float4 sums{};
  MULTIPLY(sums, tile);  // finds race
  AWAIT_PRODUCTS(0, sums);
  out[threadIdx.x] = sums;
}
TWINS(no_proxy_fence_before_a_product) { multiply_own<kBug><<<1, 128>>>(zeros<float4>(128)); }

template <bool kBug>
__global__ void store_tile(int* out) {
  __shared__ alignas(16) int tile[64];
  if (kBug) FENCE_PROXY();
  tile[threadIdx.x] = threadIdx.x;  // finds race
  if (!kBug) FENCE_PROXY();
  __syncthreads();
  if (threadIdx.x == 0) STORE(out, tile, 256);  // finds race
  AWAIT_READS();
}
TWINS(proxy_fence_before_the_writes) { store_tile<kBug><<<1, 64>>>(zeros(64)); }

template <bool kBug>
__global__ void store_twice(int* out) {
  __shared__ alignas(16) int tile[64];
  for (int round = 0; round < 2; ++round) {
    tile[threadIdx.x] = round + threadIdx.x;  // finds race
    FENCE_PROXY();
    __syncthreads();
    if (threadIdx.x == 0) STORE(out + 64 * round, tile, 256);  // finds race
    AWAIT_READS();
    if (!kBug) __syncthreads();
  }
}
TWINS(tile_refilled_under_its_store) { store_twice<kBug><<<1, 64>>>(zeros(128)); }

template <bool kBug>
__global__ void read_back(int* out, int* seen) {
  __shared__ alignas(16) int tile[4];
  for (int& word : tile) word = 1;
  FENCE_PROXY();
  STORE(out, tile, 16);  // finds race
  if (kBug) AWAIT_READS();
  if (!kBug) AWAIT_STORES();
  *seen = *out;  // finds race
}
TWINS(store_awaited_only_for_its_reads) { read_back<kBug><<<1, 1>>>(zeros(4), zeros(1)); }

template <bool kBug>
__global__ void store_and_leave(int* out) {
  __shared__ alignas(16) int tile[32];
  tile[threadIdx.x] = threadIdx.x;
  FENCE_PROXY();
  __syncthreads();
  if (threadIdx.x == 0) STORE(out, tile, 128);  // finds race
  if (!kBug) AWAIT_READS();
}
TWINS(exit_with_a_store_in_flight) { store_and_leave<kBug><<<1, 32>>>(zeros(32)); }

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

__global__ void load_too_much(const int* in, int bytes, int* out) {
  __shared__ alignas(16) int tile[64];
  __shared__ uint64_t full[1];
  prepare(full);
  EXPECT(full[0], bytes);
  LOAD(tile, in, bytes, full[0]);  // finds oob
  WAIT(full[0], 0);
  *out = tile[0];
}
TWINS(bulk_copy_past_its_source) {
  load_too_much<<<1, 1>>>(counting(32), kBug ? 256 : 128, zeros(1));
}

__global__ void swizzle_and_add(const __grid_constant__ CUtensorMap map, int row, int* out) {
  __shared__ alignas(1024) int box[8][32];
  __shared__ uint64_t full[1];
  prepare(full);
  if (threadIdx.x == 0) EXPECT(full[0], 1024);
  if (threadIdx.x == 0) LOAD_BOX(box, map, 0, full[0]);  // finds uninit
  WAIT(full[0], 0);
  out[threadIdx.x] = box[row][threadIdx.x] + 1;
}
TWINS(unwritten_row_of_a_box) {
  int* rows = unwritten(256);
  cudaMemset(rows, 0, 7 * 128);
  swizzle_and_add<<<1, 32>>>(map_of(rows, 8, CU_TENSOR_MAP_SWIZZLE_128B), kBug ? 7 : 6, zeros(32));
}

__global__ void multiply_part(int written_words, float4* out) {
  __shared__ alignas(128) Tile tile;
  for (int i = threadIdx.x; i < written_words; i += 128) tile[i] = 0;
  FENCE_PROXY();
  __syncthreads();
  float4 sums{};
  MULTIPLY(sums, tile);  // finds uninit
  AWAIT_PRODUCTS(0, sums);
  if (threadIdx.x < 96) out[threadIdx.x] = sums;
}
TWINS(unwritten_rows_of_an_operand) {
  multiply_part<<<1, 128>>>(kBug ? kTileWords / 2 : kTileWords * 3 / 4, zeros<float4>(128));
}

__global__ void store_matrix(const int* in, int wanted, int* out) {
  __shared__ alignas(16) int tile[32];
  const int value = in[threadIdx.x];  // finds uninit
  PTX("stmatrix.sync.aligned.m8n8.x1.shared.b16 [%0], {%1};", AT(&tile[threadIdx.x % 8 * 4]),
      "r"(value));
  __syncwarp();
  *out = tile[wanted] + 1;
}
TWINS(through_a_stored_matrix) {
  int* in = unwritten(32);
  cudaMemset(in, 0, 31 * sizeof(int));
  store_matrix<<<1, 32>>>(in, kBug ? 31 : 30, zeros(1));
}

template <bool kBug>
__global__ void redirect(CUtensorMap* map, const int* other, int* out) {
  __shared__ alignas(128) int box[8][32];
  __shared__ uint64_t full[1];
  prepare(full);
  REDIRECT(map, other);  // finds race
  PTX("fence.proxy.tensormap::generic.release.gpu;");
  if (!kBug) PTX("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;", "l"(map));
  EXPECT(full[0], 1024);
  LOAD_BOX(box, *map, 0, full[0]);  // finds race
  WAIT(full[0], 0);
  *out = box[0][0];
}
TWINS(tensor_map_is_not_acquired) {
  const CUtensorMap map = map_of(zeros(256), 8);
  auto* copy = unwritten<CUtensorMap>(1);
  cudaMemcpy(copy, &map, sizeof map, cudaMemcpyDefault);
  redirect<kBug><<<1, 1>>>(copy, counting(256), zeros(1));
}

template <bool kBug>
__global__ void load_own_writes(int* data, int* out) {
  __shared__ alignas(16) int tile[32];
  __shared__ uint64_t full[1];
  data[threadIdx.x] = 1;  // finds race
  if (kBug) PTX("fence.proxy.async.shared::cta;");
  if (!kBug) PTX("fence.proxy.async.global;");
  prepare(full);
  if (threadIdx.x == 0) EXPECT(full[0], 128);
  if (threadIdx.x == 0) LOAD(tile, data, 128, full[0]);  // finds race
  WAIT(full[0], 0);
  out[threadIdx.x] = tile[threadIdx.x];
}
TWINS(proxy_fence_for_the_other_memory) { load_own_writes<kBug><<<1, 32>>>(zeros(32), zeros(32)); }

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

__global__ void make_input(int* data) {
  *data = 1;  // finds race
}
template <bool kBug>
__global__ void trigger_and_wait() {
  if (kBug) cudaTriggerProgrammaticLaunchCompletion();
  cudaGridDependencySynchronize();
  if (!kBug) cudaTriggerProgrammaticLaunchCompletion();
}
__global__ void fetch_ahead(const int* data, int* out) {
  const int early = *data;  // finds race
  cudaGridDependencySynchronize();
  *out = early;
}
TWINS(trigger_lets_the_next_overtake_two) {
  int *data = zeros(1), *out = zeros(1);
  cudaLaunchAttribute early{cudaLaunchAttributeProgrammaticStreamSerialization};
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t configuration{1, 1, 0, new_stream(), &early, 1};
  make_input<<<1, 1, 0, configuration.stream>>>(data);
  cudaLaunchKernelEx(&configuration, trigger_and_wait<kBug>);
  cudaLaunchKernelEx(&configuration, fetch_ahead, data, out);
}
