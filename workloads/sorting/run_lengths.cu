// Compression: unpacking 11-bit values, and counting runs with ballots.
#define NAME "run_lengths"
#include "../reference/common.h"

constexpr int kBits = 11, kCount = 1 << 21;

__host__ __device__ uint16_t value_at(const uint32_t* packed, int i) {
  const int bit = i * kBits;
  const uint64_t pair = packed[bit / 32] | uint64_t(packed[bit / 32 + 1]) << 32;
  return pair >> bit % 32 & (1 << kBits) - 1;
}

__global__ void unpack(const uint32_t* packed, uint16_t* values) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  values[i] = value_at(packed, i);
}

__global__ void count_runs(const uint16_t* values, int* runs) {
  __shared__ int count;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const unsigned starts = __ballot_sync(FULL_WARP, i == 0 || values[i] >> 9 != values[i - 1] >> 9);
  if (threadIdx.x % 32 == 0) atomicAdd(&count, __popc(starts));
  __syncthreads();
  if (threadIdx.x == 0) runs[blockIdx.x] = count;
}

int main() {
  Rng rng;
  std::vector<uint32_t> packed(kCount / 32 * kBits + 1);
  for (uint32_t& word : packed) word = rng.next();
  uint16_t* dValues = deviceAlloc<uint16_t>(kCount);
  int* dRuns = deviceAlloc<int>(kCount / 512);
  unpack<<<kCount / 256, 256>>>(upload(packed), dValues);
  count_runs<<<kCount / 512, 512>>>(dValues, dRuns);
  int runs = 1;
  for (int i = 1; i < 512; i++) {
    runs += value_at(packed.data(), i) >> 9 != value_at(packed.data(), i - 1) >> 9;
  }
  expectEqual("runs", 0, download(dRuns, 1)[0], runs);
  return pass();
}
