// Bugs that real projects have fixed, each written afresh from the description of its fix.

#include <cooperative_groups.h>
#include <mma.h>

#include "twins.h"

namespace cg = cooperative_groups;

// PopSift 82: a histogram is added to before all of it is cleared.
template <bool kBug>
__global__ void orientations(const float* angles, float* peak) {
  __shared__ float bins[36];
  for (int i = threadIdx.x; i < 36; i += 32) bins[i] = 0;  // finds race
  if (!kBug) __syncthreads();
  atomicAdd(&bins[int(angles[threadIdx.x] * 7) % 36], 1.0F);  // finds race
  __syncthreads();
  if (threadIdx.x == 0) *peak = bins[7];
}
TWINS(popsift_histogram) { orientations<kBug><<<1, 32>>>(counting<float>(32), zeros<float>(1)); }

// cuCollections 337: a group's counter is reset while its other lanes may still read it.
template <bool kBug>
__global__ void flush_matches(int* out) {
  __shared__ int counters[4];
  const auto tile = cg::tiled_partition<8>(cg::this_thread_block());
  int& counter = counters[tile.meta_group_rank()];
  for (int round = 0; round < 3; ++round) {
    if (tile.thread_rank() == 0) counter = round + out[32];  // finds race
    tile.sync();
    out[threadIdx.x] += counter;  // finds race
    if (!tile.any(out[threadIdx.x] >= 0)) return;
    if (!kBug) tile.sync();
  }
}
TWINS(cuco_counter) { flush_matches<kBug><<<1, 32>>>(zeros(33)); }

// llama.cpp 13469: a barrier that only the warps with results to combine reach.
template <bool kBug>
__global__ void combine_columns(int parts, float* out) {
  __shared__ float meta[4][32];
  meta[threadIdx.y][threadIdx.x] = threadIdx.x;
  __syncthreads();
  if (threadIdx.y % parts == 0) {
    const float most = fmaxf(meta[threadIdx.y][threadIdx.x], meta[threadIdx.y + 1][threadIdx.x]);
    __syncthreads();  // finds barrier
    meta[threadIdx.y][threadIdx.x] = most;
  } else if (!kBug) {
    asm volatile("barrier.sync 0;" ::: "memory");
  }
  __syncthreads();
  out[32 * threadIdx.y + threadIdx.x] = meta[threadIdx.y][threadIdx.x];
}
TWINS(llama_attention) { combine_columns<kBug><<<1, dim3(32, 4)>>>(2, zeros<float>(128)); }

// Colibri 1099: lanes read a stored accumulator that other lanes hold parts of.
template <bool kBug>
__global__ void store_then_scale(float* out) {
  using namespace nvcuda::wmma;
  __shared__ alignas(32) float tile[256];
  fragment<accumulator, 16, 16, 16, float> sums;
  fill_fragment(sums, 2);
  store_matrix_sync(tile, sums, 16, mem_row_major);  // finds race
  if (!kBug) __syncwarp();
  for (int i = threadIdx.x; i < 256; i += 32) out[i] = 3 * tile[i];  // finds race
}
TWINS(colibri_accumulator) { store_then_scale<kBug><<<1, 32>>>(zeros<float>(256)); }

// HeCBench 221: one lane allocates a buffer for its warp.
template <bool kBug>
__global__ void share_scratch(int* out) {
  __shared__ int* volatile scratch;
  if (threadIdx.x == 0) scratch = static_cast<int*>(malloc(128));  // finds race
  if (!kBug) __syncwarp();
  int* own = scratch + threadIdx.x;  // finds race
  *own = 1;
  out[threadIdx.x] = *own;
}
TWINS(hecbench_scratch) { share_scratch<kBug><<<1, 32>>>(zeros(32)); }

// CCCL 5456: merge sort reads its partitions before it waits for the launch that makes them.
__global__ void partition(int* starts) {
  starts[threadIdx.x] = 32 * threadIdx.x;  // finds race
}
template <bool kBug>
__global__ void merge(const int* starts, const int* keys, int* out) {
  if (!kBug) cudaGridDependencySynchronize();
  const int start = static_cast<const volatile int*>(starts)[blockIdx.x];  // finds race
  cudaGridDependencySynchronize();
  out[global_thread()] = keys[start + threadIdx.x];
}
TWINS(cub_merge_sort) {
  int *starts = zeros(2), *keys = counting(64), *out = zeros(64);
  cudaLaunchAttribute early{cudaLaunchAttributeProgrammaticStreamSerialization};
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{2, 32, 0, nullptr, &early, 1};
  partition<<<1, 2>>>(starts);
  cudaLaunchKernelEx(&config, merge<kBug>, starts, keys, out);
}

// cuDF 22284: a pinned block goes back to its pool, and to another thread, with a copy in flight.
TWINS(cudf_pinned_pool) {
  char* pool = nullptr;
  cudaMallocHost(&pool, 1 << 20);
  char *block = pool + 4352, *view = zeros<char>(64);
  const cudaStream_t stream = new_stream();
  std::fill_n(block, 64, 1);
  cudaMemcpyAsync(view, block, 64, cudaMemcpyHostToDevice, stream);  // finds race
  nothing<<<1, 1, 0, stream>>>();
  if (!kBug) cudaStreamSynchronize(stream);
  std::fill_n(block, 64, 2);  // finds race
}

// OpenMM 631: a value that nothing wrote is multiplied by zero, which does not get rid of a NaN.
template <bool kBug>
__global__ void accumulate_forces(const float* charges, int atoms, float* forces) {
  __shared__ float tile[32];
  if (!kBug || threadIdx.x < atoms)
    tile[threadIdx.x] = threadIdx.x < atoms ? charges[threadIdx.x] : 0;
  __syncthreads();
  float force = 0;
#pragma unroll 1
  for (int other = 0; other < 32; ++other) force += tile[other] * (other < atoms);  // finds uninit
  forces[threadIdx.x] = force;
}
TWINS(openmm_padding) {
  accumulate_forces<kBug><<<1, 32>>>(counting<float>(32), 20, zeros<float>(32));
}

// pegainfer 411: one buffer serves two norms, and the second overwrites what is still being summed.
template <bool kBug>
__global__ void two_norms(const float* q, const float* k, float* out) {
  __shared__ float partials[4], norm;
  if (threadIdx.x % 32 == 0) partials[threadIdx.x / 32] = q[threadIdx.x];
  __syncthreads();
  if (threadIdx.x == 0) norm = partials[0] + partials[1] + partials[2] + partials[3];  // finds race
  if (!kBug) __syncthreads();
  if (threadIdx.x % 32 == 0) partials[threadIdx.x / 32] = k[threadIdx.x];  // finds race
  __syncthreads();
  out[threadIdx.x] = norm + partials[threadIdx.x % 4];
}
TWINS(pegainfer_norms) {
  two_norms<kBug><<<1, 128>>>(counting<float>(128), counting<float>(128), zeros<float>(128));
}
