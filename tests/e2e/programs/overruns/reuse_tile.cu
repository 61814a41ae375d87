// Kernels that overwrite shared memory with no barrier after the last read of it. Each is a race,
// which a GPU's timing hides, since the store comes long after the loads or the warps are in step.
#include <cstdio>
#include <vector>

constexpr int kSide = 32, kRows = 8, kMatrices = 6, kBlocks = 50;

__global__ void transpose_several(const int* in, int* out, int side) {
  __shared__ int tile[kSide][kSide + 1];
  for (int matrix = blockIdx.x * kMatrices; matrix < (blockIdx.x + 1) * kMatrices; ++matrix) {
    const int first = matrix * side * side;
    for (int row = threadIdx.y; row < kSide; row += kRows) {
      if (row < side && threadIdx.x < side)
        tile[row][threadIdx.x] = in[first + row * side + threadIdx.x];
    }
    __syncthreads();
    for (int row = threadIdx.y; row < kSide; row += kRows) {
      if (row < side && threadIdx.x < side)
        out[first + row * side + threadIdx.x] = tile[threadIdx.x][row];
    }
  }
}

template <class Combine>
__device__ int over_block(int value, Combine combine) {
  __shared__ int partial[32];
  for (int step = 16; step > 0; step /= 2)
    value = combine(value, __shfl_xor_sync(~0U, value, step));
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = value;
  __syncthreads();
  if (threadIdx.x == 0) {
    for (int warp = 1; warp < blockDim.x / 32; ++warp)
      partial[0] = combine(partial[0], partial[warp]);
  }
  __syncthreads();
  return partial[0];
}

struct Sum {
  __device__ int operator()(int a, int b) const { return a + b; }
};

__device__ __noinline__ int sum_in_a_call(int value) { return over_block(value, Sum()); }

template <bool kCalls>
__global__ void sum_twice(const int* in, int* out) {
  const int thread = blockIdx.x * blockDim.x + threadIdx.x;
  const int total = kCalls ? sum_in_a_call(in[thread]) : over_block(in[thread], Sum());
  const int next = in[thread + total % 7];
  out[thread] = total + (kCalls ? sum_in_a_call(next) : over_block(next, Sum()));
}

int main() {
  constexpr int kCount = kBlocks * kMatrices * kSide * kSide, kThreads = 256;
  int *in, *out;
  cudaMalloc(&in, kCount * sizeof(int));
  cudaMalloc(&out, kCount * sizeof(int));
  std::vector<int> given(kCount), got(kCount);
  for (int i = 0; i < kCount; ++i) given[i] = i % 1009;
  cudaMemcpy(in, given.data(), kCount * sizeof(int), cudaMemcpyHostToDevice);
  const auto fetch = [&] {
    cudaMemcpy(got.data(), out, kCount * sizeof(int), cudaMemcpyDeviceToHost);
  };

  for (const int side : {kSide, 21}) {
    transpose_several<<<kBlocks, dim3(kSide, kRows)>>>(in, out, side);
    fetch();
    int wrong = 0;
    for (int i = 0; i < kBlocks * kMatrices * side * side; ++i)
      wrong += got[i] != given[i - i % (side * side) + i % side * side + i / side % side];
    std::printf("transposes of side %d: %d wrong\n", side, wrong);
  }
  for (const auto kernel : {sum_twice<false>, sum_twice<true>}) {
    kernel<<<kBlocks, kThreads>>>(in, out);
    fetch();
    int wrong = 0;
    for (int first = 0; first < kBlocks * kThreads; first += kThreads) {
      int total = 0, second = 0;
      for (int i = 0; i < kThreads; ++i) total += given[first + i];
      for (int i = 0; i < kThreads; ++i) second += given[first + i + total % 7];
      for (int i = 0; i < kThreads; ++i) wrong += got[first + i] != total + second;
    }
    std::printf("two sums: %d wrong\n", wrong);
  }
}
