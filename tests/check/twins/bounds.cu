#include "twins.h"

template <bool kBug>
__global__ void scale(int* data, int n) {
  const int i = global_thread();
  if (kBug ? i <= n : i < n) data[i] = i;  // finds oob
}
TWINS(global_one_past) { scale<kBug><<<4, 256>>>(zeros(1000), 1000); }

__global__ void read_byte(const char* data, int index, char* out) {
  *out = data[index];  // finds oob
}
TWINS(global_one_byte_into_padding) {
  read_byte<<<1, 1>>>(zeros<char>(13), kBug ? 13 : 12, zeros<char>(1));
}

template <bool kBug>
__global__ void difference(const int* in, int* out) {
  const int i = global_thread();
  if (kBug || i > 0) out[i] = in[i] - in[i - 1];  // finds oob
}
TWINS(global_before_start) { difference<kBug><<<2, 64>>>(counting(128), zeros(128)); }

__global__ void poke(int* data, long index) {
  data[index] = 1;  // finds oob
}
TWINS(global_into_another_allocation) {
  int* first = zeros(256);
  int* second = zeros(256);
  poke<<<1, 1>>>(first, kBug ? second - first + 5 : 5);
}

__global__ void sum_quads(const float4* in, float* out) {
  const float4 quad = in[threadIdx.x];  // finds oob
  out[threadIdx.x] = quad.x + quad.y + quad.z + quad.w;
}
TWINS(global_vector_over_end) {
  sum_quads<<<1, 8>>>(reinterpret_cast<float4*>(zeros<float>(kBug ? 30 : 32)), zeros<float>(8));
}

__global__ void count_values(const int* values, int* bins) {
  atomicAdd(&bins[values[threadIdx.x]], 1);  // finds oob
}
TWINS(global_atomic) { count_values<<<1, 64>>>(counting(64), zeros(kBug ? 64 : 65)); }

__global__ void fill_rows(int** rows, int columns) {
  rows[blockIdx.x][threadIdx.x] = columns;  // finds oob
}
TWINS(global_through_loaded_pointer) {
  int* const rows[] = {zeros(32), zeros(kBug ? 31 : 32)};
  int** table = unwritten<int*>(2);
  cudaMemcpy(table, rows, sizeof rows, cudaMemcpyHostToDevice);
  fill_rows<<<2, 32>>>(table, 32);
}

__global__ void increment(int* data) {
  data[threadIdx.x] = 1;  // finds oob
}
TWINS(host_pointer) {
  std::vector<int> on_host(32);
  increment<<<1, 32>>>(kBug ? on_host.data() : zeros(32));
}

__global__ void clear_managed(int* data) {
  data[threadIdx.x] = 0;  // finds oob
}
TWINS(managed_one_past) {
  int* data = nullptr;
  cudaMallocManaged(&data, 40 * sizeof(int));
  clear_managed<<<1, kBug ? 41 : 40>>>(data);
}

__device__ int totals[16];
__global__ void set_totals() {
  totals[threadIdx.x] = 3;  // finds oob
}
TWINS(device_variable) { set_totals<<<1, kBug ? 17 : 16>>>(); }

__constant__ int weights[5] = {1, 2, 3, 2, 1};
__global__ void weigh(int* out) {
  out[threadIdx.x] = weights[threadIdx.x];  // finds oob
}
TWINS(constant_one_past) { weigh<<<1, kBug ? 6 : 5>>>(zeros(8)); }

__global__ void two_arrays(int* out, int last) {
  __shared__ int first[32];
  __shared__ int second[32];
  first[threadIdx.x] = 1;
  second[threadIdx.x] = 2 * threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = first[threadIdx.x == 0 ? last : 0] + second[31 - threadIdx.x];  // finds oob
}
TWINS(shared_into_next_array) { two_arrays<<<1, 32>>>(zeros(32), kBug ? 32 : 31); }

template <bool kBug>
__global__ void shift_left(int* out) {
  __shared__ int tile[64];
  tile[threadIdx.x] = threadIdx.x;
  __syncthreads();
  const int left = kBug ? int(threadIdx.x) - 1 : max(int(threadIdx.x) - 1, 0);
  out[threadIdx.x] = tile[left];  // finds oob
}
TWINS(shared_before_start) { shift_left<kBug><<<1, 64>>>(zeros(64)); }

__global__ void stage(int* out) {
  extern __shared__ int staged[];
  staged[threadIdx.x] = threadIdx.x;  // finds oob
  __syncthreads();
  out[threadIdx.x] = staged[0];
}
TWINS(dynamic_shared_counted_in_elements) {
  stage<<<1, 64, kBug ? 64 : 64 * sizeof(int)>>>(zeros(64));
}

__global__ void pick_local(const int* in, int index, int* out) {
  int values[8];
  for (int i = 0; i < 8; ++i) values[i] = in[i];
  *out = values[index];  // finds oob
}
TWINS(local_one_past) { pick_local<<<1, 1>>>(counting(8), kBug ? 8 : 7, zeros(1)); }

__global__ void pick_of_two(const int* in, int index, int other, int* out) {
  int low[8];
  int high[8];
  for (int i = 0; i < 8; ++i) {
    low[i] = in[i];
    high[i] = in[8 + i];
  }
  *out = low[index] + high[other];  // finds oob
}
TWINS(local_into_next_array) { pick_of_two<<<1, 1>>>(counting(16), kBug ? 9 : 1, 2, zeros(1)); }

__global__ void use_heap(int count, int* out) {
  volatile int* block = static_cast<int*>(malloc(4 * sizeof(int)));
  for (int i = 0; i < count; ++i) block[i] = i;  // finds oob
  *out = block[1];
  free(const_cast<int*>(block));
}
TWINS(heap_one_past) { use_heap<<<1, 1>>>(kBug ? 5 : 4, zeros(1)); }

TWINS(copy_too_long) {
  nothing<<<1, 1>>>();
  std::vector<int> values(200);
  int* data = zeros(100);
  const size_t bytes = (kBug ? 101 : 100) * sizeof(int);
  cudaMemcpy(data, values.data(), bytes, cudaMemcpyHostToDevice);  // finds oob
}

TWINS(fill_too_long) {
  nothing<<<1, 1>>>();
  int* data = zeros(100);
  cudaMemset(data + 1, 0, (kBug ? 100 : 99) * sizeof(int));  // finds oob
}

__global__ void read_word(const char* bytes, int offset, int* out) {
  *out = *reinterpret_cast<const int*>(bytes + offset);  // finds misaligned
}
TWINS(misaligned_global) { read_word<<<1, 1>>>(zeros<char>(64), kBug ? 2 : 4, zeros(1)); }

__global__ void write_quad(float* data, int offset) {
  *reinterpret_cast<float4*>(data + offset) = make_float4(1, 2, 3, 4);  // finds misaligned
}
TWINS(misaligned_vector) { write_quad<<<1, 1>>>(zeros<float>(16), kBug ? 1 : 4); }

__global__ void carve_shared(int ints, double* out) {
  extern __shared__ __align__(8) int pool[];
  volatile double* doubles = reinterpret_cast<double*>(pool + ints);
  doubles[threadIdx.x] = 1.0;  // finds misaligned
  out[threadIdx.x] = ints;
}
TWINS(misaligned_shared) { carve_shared<<<1, 4, 64>>>(kBug ? 3 : 4, zeros<double>(4)); }

__global__ void touch(int* data) {
  data[threadIdx.x] = 7;  // finds uaf
}
TWINS(kernel_after_free) {
  int* data = zeros(32);
  if (kBug) cudaFree(data);
  zeros(32);
  touch<<<1, 32>>>(data);
}

template <bool kBug>
__global__ void free_early(int* out) {
  volatile int* block = static_cast<int*>(malloc(sizeof(int)));
  *block = 5;
  if (kBug) free(const_cast<int*>(block));
  *out = *block;  // finds uaf
}
TWINS(heap_after_free) { free_early<kBug><<<1, 1>>>(zeros(1)); }

__global__ void touch_pooled(int* data) {
  data[threadIdx.x] = 7;  // finds uaf
}
TWINS(kernel_after_stream_ordered_free) {
  int* data = nullptr;
  cudaMallocAsync(&data, 128, nullptr);
  if (kBug) cudaFreeAsync(data, nullptr);
  touch_pooled<<<1, 32>>>(data);
}

TWINS(double_free) {
  nothing<<<1, 1>>>();
  int* data = zeros(32);
  if (kBug) cudaFree(data);
  cudaFree(data);  // finds uaf
  cudaGetLastError();
}

TWINS(copy_after_free) {
  nothing<<<1, 1>>>();
  int* data = zeros(1);
  int value = 0;
  if (kBug) cudaFree(data);
  cudaMemcpy(&value, data, sizeof value, cudaMemcpyDeviceToHost);  // finds uaf
  std::printf("%d\n", value);
}
