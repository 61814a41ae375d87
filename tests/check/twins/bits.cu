#include <cuda_fp16.h>

#include <cuda/atomic>

#include "twins.h"

template <bool kBug, class T = int>
T* input(size_t count) {
  return kBug ? unwritten<T>(count) : zeros<T>(count);
}

__global__ void differences(const int* in, int* out) {
  out[threadIdx.x] = in[threadIdx.x + 1] - in[threadIdx.x];  // finds uninit
}
TWINS(difference_of_two_unwritten) { differences<<<1, 32>>>(input<kBug>(33), zeros(32)); }

__global__ void parities(const int* in, int* out) {
  out[threadIdx.x] = in[threadIdx.x + 1] ^ in[threadIdx.x];  // finds uninit
}
TWINS(xor_of_two_unwritten) { parities<<<1, 32>>>(input<kBug>(33), zeros(32)); }

__global__ void tenths(const int* in, int* out) {
  out[threadIdx.x] = in[threadIdx.x] / 10;  // finds uninit
}
TWINS(quotient_by_a_constant) { tenths<<<1, 32>>>(input<kBug>(32), zeros(32)); }

__global__ void shift_by(const int* in, int* out) {
  if ((1 << (in[threadIdx.x] & 7) & 4) != 0) *out = 1;  // finds uninit
}
TWINS(unwritten_shift_count) { shift_by<<<1, 1>>>(input<kBug>(1), zeros(1)); }

__global__ void raise_flag(unsigned* flags) {
  flags[threadIdx.x] |= 2;  // finds uninit
}
__global__ void test_flag(const unsigned* flags, unsigned bit, int* out) {
  if ((flags[threadIdx.x] & bit) != 0) atomicAdd(out, 1);
}
TWINS(other_bit_than_was_set) {
  unsigned* flags = unwritten<unsigned>(32);
  raise_flag<<<1, 32>>>(flags);
  test_flag<<<1, 32>>>(flags, kBug ? 1 : 2, zeros(1));
}

__global__ void set_bits(unsigned* mask, int count) {
  if (threadIdx.x >= count) return;
  threadIdx.x % 3 == 0 ? atomicOr(mask, 1U << threadIdx.x)
                       : atomicAnd(mask, ~(1U << threadIdx.x));  // finds uninit
}
__global__ void count_bits(const unsigned* mask, int* out) { *out = __popc(*mask); }
TWINS(bits_set_one_by_one) {
  unsigned* mask = unwritten<unsigned>(1);
  set_bits<<<1, 32>>>(mask, kBug ? 31 : 32);
  count_bits<<<1, 1>>>(mask, zeros(1));
}

__global__ void mark_seen(unsigned* mask) {
  atomicOr(mask, 1U << threadIdx.x);  // finds uninit
}
TWINS(mask_is_only_ored_into) {
  unsigned *mask = input<kBug, unsigned>(1), found = 0;
  mark_seen<<<1, 5>>>(mask);
  cudaMemcpy(&found, mask, sizeof found, cudaMemcpyDeviceToHost);
}

__global__ void rectify_pair(const half2* in, bool wants_second, half* out) {
  const half2 pair = __hmax2(*in, __float2half2_rn(0));  // finds uninit
  out[0] = pair.x;
  if (wants_second) out[1] = pair.y;
}
TWINS(unwritten_half_of_a_pair) {
  half2* in = unwritten<half2>(1);
  cudaMemset(in, 0, sizeof(half));
  rectify_pair<<<1, 1>>>(in, kBug, zeros<half>(2));
}

__global__ void count_in_byte(unsigned char* counter) {
  const cuda::atomic_ref<unsigned char, cuda::thread_scope_device> count(*counter);
  count.fetch_add(1);  // finds uninit
}
TWINS(padding_beside_a_small_atomic) {
  auto* word = unwritten<unsigned char>(4);
  cudaMemset(word + 1, 0, 1);
  count_in_byte<<<1, 32>>>(word + (kBug ? 2 : 1));
}

__global__ void print_first(const int* in) {
  const int value = *in;  // finds uninit
  printf("%.0d%.0f", value, 0.0 * threadIdx.x);
}
TWINS(only_printed) {
  fflush(stdout);
  stdout = stderr;
  print_first<<<1, 1>>>(input<kBug>(1));
}

__global__ void fetch(cudaTextureObject_t texture, float* out) {
  out[threadIdx.x] = 2 * tex1Dfetch<float>(texture, threadIdx.x);  // finds uninit
}
TWINS(through_a_texture) {
  float* data = unwritten<float>(32);
  cudaMemset(data, 0, (kBug ? 31 : 32) * sizeof(float));
  cudaResourceDesc resource{cudaResourceTypeLinear};
  resource.res.linear = {data, cudaCreateChannelDesc<float>(), 32 * sizeof(float)};
  const cudaTextureDesc sampling{};
  cudaTextureObject_t texture;
  cudaCreateTextureObject(&texture, &resource, &sampling, nullptr);
  fetch<<<1, 32>>>(texture, zeros<float>(32));
}

__global__ void fill_row(int* const* rows, ptrdiff_t column) {
  rows[blockIdx.x][column] = 1;  // finds oob
}
TWINS(pointer_from_memory_into_another_row) {
  int* const rows[] = {zeros(8), zeros(8)};
  int** table = unwritten<int*>(2);
  cudaMemcpy(table, rows, sizeof rows, cudaMemcpyHostToDevice);
  fill_row<<<1, 1>>>(table, kBug ? rows[1] - rows[0] : 7);
}

__noinline__ __device__ void clear_one(int* tile, int index) {
  tile[index] = 0;  // finds oob
}
__global__ void two_tiles(int index, int* out) {
  __shared__ int first[32], second[32];
  first[threadIdx.x] = second[threadIdx.x] = 1;
  __syncthreads();
  if (threadIdx.x == 0) clear_one(first, index), clear_one(second, 31 - index);
  __syncthreads();
  out[threadIdx.x] = first[threadIdx.x] + second[threadIdx.x];
}
TWINS(shared_pointer_through_a_call) { two_tiles<<<1, 32>>>(kBug ? 33 : 30, zeros(32)); }

__noinline__ __device__ int descend(const int* above, int depth) {
  int path[32];
  for (int i = 0; i < 32; ++i) path[i] = above[(i + depth) % 32] + 1;
  return depth == 0 ? path[0] : descend(path, depth - 1) + path[depth % 32];  // finds oob
}
__global__ void walk(const int* seed, int* out) { *out = descend(seed, 40); }
TWINS(stack_limit_is_not_raised) {
  if (!kBug) cudaDeviceSetLimit(cudaLimitStackSize, 16384);
  walk<<<1, 1>>>(zeros(32), zeros(1));
}

__global__ void write_input(int* in) {
  in[threadIdx.x] = 1;  // finds oob
}
TWINS(registered_as_read_only) {
  alignas(4096) static int table[1024];
  cudaHostRegister(table, sizeof table, kBug ? cudaHostRegisterReadOnly : 0);
  write_input<<<1, 32>>>(table);
}

__noinline__ __device__ void put(int* array, int index) {
  array[index] = index;  // finds oob
}
__global__ void two_local_arrays(int index, int* out) {
  int first[8] = {}, second[8] = {};
  put(first, index), put(second, index);
  *out = first[*out] + second[*out];
}
TWINS(local_pointer_through_a_call) { two_local_arrays<<<1, 1>>>(kBug ? 8 : 7, zeros(1)); }

__global__ void greatest_of_warp(const int* in, int* out) {
  *out = __reduce_max_sync(~0U, in[threadIdx.x]);  // finds uninit
}
TWINS(signed_maximum_of_a_warp) {
  int* in = unwritten(32);
  cudaMemset(in, 0, (kBug ? 31 : 32) * sizeof(int));
  greatest_of_warp<<<1, 32>>>(in, zeros(1));
}

__global__ void twice(const int* in, int* out) {
  out[threadIdx.x] = 2 * in[threadIdx.x];  // finds uninit
}
TWINS(product_that_becomes_a_shift) { twice<<<1, 32>>>(input<kBug>(32), zeros(32)); }

__global__ void middle_bits(const unsigned* in, unsigned long long* out) {
  out[threadIdx.x] = in[threadIdx.x] >> 4 & 0xff;  // finds uninit
}
TWINS(field_shifted_out) {
  middle_bits<<<1, 32>>>(input<kBug, unsigned>(32), zeros<unsigned long long>(32));
}

__global__ void rotate(const unsigned* in, unsigned* out) {
  const unsigned word = in[threadIdx.x];  // finds uninit
  out[threadIdx.x] = __funnelshift_l(word, word, 7);
}
TWINS(unwritten_word_rotated) { rotate<<<1, 32>>>(input<kBug, unsigned>(32), zeros<unsigned>(32)); }

__global__ void bit_for(const int* in, char* out) {
  out[threadIdx.x] = 1 << in[threadIdx.x] | 0x40;  // finds uninit
}
TWINS(stored_shift_by_an_unwritten_count) { bit_for<<<1, 32>>>(input<kBug>(32), zeros<char>(32)); }

__global__ void pick_bytes(const int* in, int* out) {
  out[threadIdx.x] = __byte_perm(0x03020100, 0x07060504, in[threadIdx.x]);  // finds uninit
}
TWINS(bytes_picked_by_an_unwritten_selector) { pick_bytes<<<1, 32>>>(input<kBug>(32), zeros(32)); }

__global__ void insert_at(const int* in, int* out) {
  const int position = in[threadIdx.x];  // finds uninit
  asm("bfi.b32 %0, 5, 0, %1, 3;" : "=r"(out[threadIdx.x]) : "r"(position));
}
TWINS(field_inserted_at_an_unwritten_position) { insert_at<<<1, 32>>>(input<kBug>(32), zeros(32)); }

// The fixed twin takes a word apart and puts it together again, as the copy of a structure does.
__global__ void repack(const unsigned* in, bool scales, unsigned short* half, unsigned* out) {
  const unsigned word = *in;  // finds uninit
  *half = word >> 16;
  *out = scales ? word >> 16 : (word & 0xffff0000) << 8 | (word & 0xff);
}
TWINS(padding_is_shifted_by_a_copy) {
  unsigned* in = unwritten<unsigned>(1);
  cudaMemset(in, 0, 2);
  repack<<<1, 1>>>(in, kBug, zeros<unsigned short>(1), zeros<unsigned>(1));
}
