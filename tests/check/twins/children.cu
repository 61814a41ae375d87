// nvcc: -rdc=true
// Twins whose kernels launch kernels.

#include "twins.h"

__global__ void copy_word(const int* in, int* out) {
  out[threadIdx.x] = in[threadIdx.x];  // finds race
}
template <bool kBug>
__global__ void write_around_launch(int* data, int* out) {
  if (!kBug) *data = 1;
  copy_word<<<1, 1>>>(data, out);
  if (kBug) *data = 1;  // finds race
}
TWINS(parent_writes_after_the_launch) { write_around_launch<kBug><<<1, 1>>>(zeros(1), zeros(1)); }

__global__ void copy_row(const int* in, int* out) {
  out[threadIdx.x] = in[threadIdx.x];  // finds race
}
template <bool kBug>
__global__ void launch_from_one_thread(int* data, int* out) {
  data[global_thread()] = 1;  // finds race
  if (!kBug) __syncthreads();
  if (threadIdx.x == 63) copy_row<<<1, 64>>>(data + 64 * blockIdx.x, out + 64 * blockIdx.x);
}
TWINS(child_needs_the_whole_block) {
  launch_from_one_thread<kBug><<<3, 64>>>(zeros(192), zeros(192));
}

__global__ void sum_up(const int* parts, int* total) {
  atomicAdd(total, parts[threadIdx.x]);  // finds race
}
template <bool kBug>
__global__ void launch_from_one_block(int* parts, int* total) {
  parts[blockIdx.x] = 1;  // finds race
  if (blockIdx.x == 7)
    sum_up<<<1, 8, 0, kBug ? cudaStreamFireAndForget : cudaStreamTailLaunch>>>(parts, total);
}
TWINS(child_needs_the_whole_grid) { launch_from_one_block<kBug><<<8, 1>>>(zeros(8), zeros(1)); }

__global__ void sum_up_last(const int* parts, int* total) {
  atomicAdd(total, parts[threadIdx.x]);  // finds race
}
template <bool kBug>
__global__ void launch_from_last_block(int* parts, int* done, int* total) {
  parts[blockIdx.x] = 1;  // finds race
  if (!kBug) __threadfence();
  if (atomicAdd(done, 1) == gridDim.x - 1) sum_up_last<<<1, 8>>>(parts, total);
}
TWINS(last_block_launches_without_a_fence) {
  launch_from_last_block<kBug><<<8, 1>>>(zeros(8), zeros(1), zeros(1));
}

__global__ void compute(int* result) {
  *result = 7;  // finds race
}
__global__ void pass_on(const int* result, int* out) { *out = *result; }
template <bool kBug>
__global__ void take_result(int* result, int* out) {
  compute<<<1, 1>>>(result);
  if (kBug) *out = *result;  // finds race
  if (!kBug) pass_on<<<1, 1, 0, cudaStreamTailLaunch>>>(result, out);
}
TWINS(parent_reads_its_childs_result) { take_result<kBug><<<1, 1>>>(zeros(1), zeros(1)); }

__global__ void read_deep(const int* data, int* out) {
  *out = *data;  // finds race
}
__global__ void relay(const int* data, int* out) { read_deep<<<1, 1>>>(data, out); }
template <bool kBug>
__global__ void write_for_grandchild(int* data, int* out) {
  if (!kBug) *data = 1;
  relay<<<1, 1>>>(data, out);
  if (kBug) *data = 1;  // finds race
}
TWINS(grandchild_reads_a_late_write) { write_for_grandchild<kBug><<<1, 1>>>(zeros(1), zeros(1)); }

__global__ void increment(int* counter) {
  ++*counter;  // finds race
}
template <bool kBug>
__global__ void launch_two(int* counter) {
  for (int i = 0; i < 2; ++i) increment<<<1, 1, 0, kBug ? cudaStreamFireAndForget : 0>>>(counter);
}
TWINS(siblings_in_different_streams) { launch_two<kBug><<<1, 1>>>(zeros(1)); }

template <bool kBug>
__global__ void copy_own_data(int* data, int* out) {
  if (!kBug) *data = 1;
  cudaMemcpyAsync(out, data, 4, cudaMemcpyDeviceToDevice);
  if (kBug) *data = 1;  // finds race
}
TWINS(parent_writes_under_its_copy) {
  copy_own_data<kBug><<<1, 1>>>(zeros(1), zeros(1));  // finds race
}

__global__ void answer(int* result, volatile int* done) {
  *result = 42;
  __threadfence();
  *done = 1;
}
template <bool kBug>
__global__ void await_child(int* result, volatile int* done) {
  answer<<<1, 1, 0, kBug ? cudaStreamTailLaunch : 0>>>(result, done);
  while (*done == 0) {  // finds deadlock
  }
  if (*result != 42) __trap();
}
TWINS(parent_waits_for_a_tail_launch) { await_child<kBug><<<1, 1>>>(zeros(1), zeros(1)); }

__global__ void count(int* counter) { atomicAdd(counter, 1); }
__global__ void launch_many(int* counter) {
  count<<<1, 1, 0, cudaStreamTailLaunch>>>(counter);  // finds api
}
TWINS(too_many_pending_launches) {
  if (!kBug) cudaDeviceSetLimit(cudaLimitDevRuntimePendingLaunchCount, 2112);
  launch_many<<<33, 64>>>(zeros(1));
}

template <bool kBug>
__global__ void launch_too_wide(int* counter) {
  count<<<1, 2048>>>(counter);  // finds api
  if (!kBug && cudaGetLastError() != cudaSuccess) count<<<2, 1024>>>(counter);
}
TWINS(refused_child_goes_unnoticed) { launch_too_wide<kBug><<<1, 1>>>(zeros(1)); }
