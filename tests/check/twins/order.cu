// nvcc: -lcuda
#include <cooperative_groups.h>
#include <cuda.h>

#include <cuda/atomic>

#include "twins.h"

using Flag = cuda::atomic_ref<int, cuda::thread_scope_device>;

template <bool kBug>
__global__ void gather_partials(int* out) {
  __shared__ volatile int partials[4];
  if (threadIdx.x < 4) partials[threadIdx.x] = 0;
  __syncthreads();
  if (threadIdx.x % 32 == 0) partials[threadIdx.x / 32] = threadIdx.x + 1;  // finds race
  if (!kBug) __syncthreads();
  if (threadIdx.x == 127) *out = partials[0] + partials[1] + partials[2];  // finds race
}
TWINS(volatile_data_between_warps) { gather_partials<kBug><<<1, 128>>>(zeros(1)); }

template <bool kBug>
__global__ void count_up(volatile int* counter) {
  kBug ? * counter = *counter + 1 : atomicAdd(const_cast<int*>(counter), 1);  // finds race
}
TWINS(volatile_increment) { count_up<kBug><<<4, 1>>>(zeros(1)); }

template <bool kBug>
__global__ void mirror(int* data) {
  __shared__ int tile[32];
  tile[threadIdx.x] = data[threadIdx.x];  // finds race
  const int offset = __shfl_sync(~0U, data[threadIdx.x], 3) + __any_sync(~0U, threadIdx.x > 4);
  if (!kBug) __syncwarp();
  data[threadIdx.x] = tile[31 - threadIdx.x] + offset;  // finds race
}
TWINS(shuffle_orders_nothing) { mirror<kBug><<<1, 32>>>(counting(32)); }

template <bool kBug>
__global__ void leader_waits(int* data, int* flag, int* out) {
  if (blockIdx.x == 0) {
    data[threadIdx.x] = 5;  // finds race
    __syncwarp();
    if (threadIdx.x == 0) Flag(*flag).store(1, cuda::memory_order_release);
    return;
  }
  while (threadIdx.x == 0 && Flag(*flag).load(cuda::memory_order_acquire) == 0) {
  }
  if (!kBug) __syncwarp();
  out[threadIdx.x] = data[threadIdx.x];  // finds race
}
TWINS(one_lane_acquires) { leader_waits<kBug><<<2, 32>>>(zeros(32), zeros(1), zeros(32)); }

template <bool kBug>
__global__ void leader_posts(int* data, volatile int* flag, int* out) {
  if (blockIdx.x == 0) {
    data[threadIdx.x] = 5;  // finds race
    __threadfence();
    if (!kBug) __syncwarp();
    if (threadIdx.x == 0) *flag = 1;
    return;
  }
  while (*flag == 0) {
  }
  out[threadIdx.x] = data[threadIdx.x];  // finds race
}
TWINS(one_lane_releases) { leader_posts<kBug><<<2, 32>>>(zeros(32), zeros(1), zeros(32)); }

__global__ void all_but_one_reader(int* word, int* seen, int straggler) {
  const int warp = threadIdx.x / 32;
  if (warp < 7) seen[threadIdx.x] = *word;  // finds race
  if (warp != straggler)
    asm volatile("bar.sync 1, %0;" ::"r"(straggler < 0 ? 256 : 224) : "memory");
  if (threadIdx.x == 224) *word = 5;  // finds race
}
TWINS(one_of_many_readers) { all_but_one_reader<<<1, 256>>>(zeros(1), zeros(256), kBug ? 3 : -1); }

template <bool kBug>
__global__ void reread(int* data, int* out) {
  data[threadIdx.x] = threadIdx.x;  // finds race
  __syncthreads();
  out[threadIdx.x] = kBug ? __ldg(&data[63 - threadIdx.x]) : data[63 - threadIdx.x];  // finds race
}
TWINS(read_only_load_of_own_write) { reread<kBug><<<1, 64>>>(zeros(64), zeros(64)); }

// What the compiler makes of `threadIdx.x < users ? variable : 1`.
#define LOAD_AND_SELECT(result, variable, users)                                   \
  asm volatile(                                                                    \
      "{ .reg .pred p; .reg .b32 v; ld.shared.b32 v, [%1]; setp.lt.u32 p, %2, %3;" \
      "selp.b32 %0, v, 1, p; }"                                                    \
      : "=r"(result)                                                               \
      : "l"(__cvta_generic_to_shared(&variable)), "r"(threadIdx.x), "n"(users)     \
      : "memory")

template <bool kBug>
__global__ void selected(const int* in, int* out) {
  __shared__ int held;
  if (threadIdx.x == 0) held = in[0];  // finds race
  out[64 + threadIdx.x] = in[threadIdx.x];
  int loaded = 0;
  LOAD_AND_SELECT(loaded, held, kBug ? 2 : 1);  // finds race
  out[threadIdx.x] = loaded;
}
TWINS(speculated_load_is_used) { selected<kBug><<<1, 64>>>(counting(64), zeros(128)); }

template <bool kBug>
__global__ void count_into(int* bins) {
  atomicAdd(&bins[threadIdx.x % 4], 1);  // finds race
}
TWINS(atomics_against_a_fill) {
  int* bins = zeros(4);
  const cudaStream_t clearing = new_stream();
  cudaMemsetAsync(bins, 0, 16, clearing);  // finds race
  count_into<kBug><<<1, 32, 0, kBug ? new_stream() : clearing>>>(bins);
}

__global__ void use_fresh(int* data) {
  data[threadIdx.x] = 1;  // finds race
}
TWINS(used_before_it_is_allocated) {
  const cudaStream_t allocating = new_stream();
  int* data = nullptr;
  cudaMallocAsync(&data, 128, allocating);  // finds race
  if (!kBug) cudaStreamSynchronize(allocating);
  use_fresh<<<1, 32, 0, new_stream()>>>(data);
}

__global__ void write_then_signal(int* data, volatile int* signal, bool is_late) {
  const auto write = [&] { data[threadIdx.x] = 3; };  // finds race
  if (!is_late) write();
  __syncthreads();
  __threadfence_system();
  if (threadIdx.x == 0) *signal = 1;
  if (is_late) write();
}
__global__ void read_signalled(const int* data, int* out) {
  out[threadIdx.x] = data[31 - threadIdx.x];  // finds race
}
TWINS(value_wait_for_a_kernels_flag) {
  int *data = zeros(32), *signal = zeros(1), *out = zeros(32);
  const cudaStream_t waiting = new_stream();
  write_then_signal<<<1, 32, 0, new_stream()>>>(data, signal, kBug);
  cuStreamWaitValue32(waiting, reinterpret_cast<CUdeviceptr>(signal), 1, CU_STREAM_WAIT_VALUE_GEQ);
  read_signalled<<<1, 32, 0, waiting>>>(data, out);
}

__global__ void prepare(int* data) {
  data[threadIdx.x] = 3;  // finds race
}
__global__ void await_flag(volatile int* flag, const int* data, int* out) {
  while (*flag == 0) {
  }
  out[threadIdx.x] = static_cast<const volatile int*>(data)[threadIdx.x];  // finds race
}
TWINS(flag_from_a_copy_in_another_stream) {
  int *data = zeros(32), *flag = zeros(1), *out = zeros(32), *one = counting(1);
  const cudaStream_t preparing = new_stream();
  prepare<<<1, 32, 0, preparing>>>(data);
  cudaMemcpyAsync(flag, one, 4, cudaMemcpyDeviceToDevice, kBug ? new_stream() : preparing);
  await_flag<<<1, 32, 0, new_stream()>>>(flag, data, out);
}

__global__ void primary(int* data) {
  cudaTriggerProgrammaticLaunchCompletion();
  data[threadIdx.x] = 5;  // finds race
}
template <bool kBug>
__global__ void dependent(int* data, int* out) {
  if (!kBug || threadIdx.x < 32) cudaGridDependencySynchronize();
  out[threadIdx.x] = data[threadIdx.x];  // finds race
}
TWINS(dependent_launch_waits_in_part) {
  int *data = zeros(64), *out = zeros(64);
  cudaLaunchAttribute early{cudaLaunchAttributeProgrammaticStreamSerialization};
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{1, 64, 0, new_stream(), &early, 1};
  primary<<<1, 64, 0, config.stream>>>(data);
  cudaLaunchKernelEx(&config, dependent<kBug>, data, out);
}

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

__device__ __forceinline__ void meet() {
  __syncthreads();  // finds barrier
}
__global__ void helper_in_each_branch(int* data, float* other, unsigned split) {
  if (threadIdx.x < split) {
    atomicAdd(data, 1);
    meet();
    atomicAdd(data + 1, 1);
  } else {
    atomicAdd(other, 2);
    meet();
    atomicMax(data + 2, 3);
  }
}
TWINS(one_helper_at_two_call_sites) {
  helper_in_each_branch<<<1, 64>>>(zeros(3), zeros<float>(1), kBug ? 32 : 64);
}

__global__ void group_sync_in_each_branch(int* data, float* other, unsigned split) {
  const auto block = cooperative_groups::this_thread_block();
  if (threadIdx.x < split) {
    atomicAdd(data, 1);
    block.sync();  // finds barrier
    atomicAdd(data + 1, 1);
  } else {
    atomicAdd(other, 2);
    block.sync();
    atomicMax(data + 2, 3);
  }
}
TWINS(cooperative_groups_sync_in_a_branch) {
  group_sync_in_each_branch<<<1, 64>>>(zeros(3), zeros<float>(1), kBug ? 32 : 64);
}

template <bool kBug>
__global__ void total_in_place(int* data) {
  __shared__ int partials[32];
  partials[threadIdx.x] = data[threadIdx.x];
  __syncwarp();
  const int own = partials[31 - threadIdx.x];  // finds race
  const int sum = __reduce_add_sync(~0U, kBug ? data[threadIdx.x] : own);
  if (threadIdx.x == 0) partials[0] = sum;  // finds race
  __syncwarp();
  data[threadIdx.x] = own + partials[0];
}
TWINS(overwritten_before_it_is_shuffled) { total_in_place<kBug><<<1, 32>>>(counting(32)); }
