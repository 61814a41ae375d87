// nvcc: -gencode=arch=compute_90a,code=compute_90a -lcuda
// Twins with bulk and tensor copies, and their mbarriers.

#include <cuda.h>

#include "hopper.h"

#define LOAD_BOX(to, map, row, barrier)                                                         \
  PTX("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, " \
      "{0, %2}], [%3];",                                                                        \
      AT(to), "l"(&map), "r"(row), AT(&barrier))
#define STORE(to, from, bytes)                                                                   \
  PTX("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2; cp.async.bulk.commit_group;", \
      "l"(to), AT(from), "r"(bytes))
#define AWAIT_READS() PTX("cp.async.bulk.wait_group.read 0;")
#define AWAIT_STORES() PTX("cp.async.bulk.wait_group 0;")
#define REDIRECT(map, address) \
  PTX("tensormap.replace.tile.global_address.global.b1024.b64 [%0], %1;", "l"(map), "l"(address))

/// For boxes of 8 rows of 32 words.
CUtensorMap map_of(int* data, cuuint64_t rows, CUtensorMapSwizzle swizzle = {}) {
  CUtensorMap map;
  const cuuint64_t extents[] = {32, rows}, strides[] = {128};
  const cuuint32_t box[] = {32, 8}, steps[] = {1, 1};
  cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 2, data, extents, strides, box, steps,
                         {}, swizzle, {}, {});
  return map;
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
