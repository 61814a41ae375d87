// Atomics on bytes and halves use the word around them, also at the end of global and shared arrays.
// expect: clean
#include <cuda/atomic>
#include <cstdio>

constexpr int kCount = 5, kThreads = 40;

template <class T>
__device__ void update(T& cell) {
  cuda::atomic_ref<T, cuda::thread_scope_device> shared(cell);
  shared.fetch_add(2);
  shared.fetch_or(1);
  shared.fetch_max(shared.load());
}

template <class T>
__global__ void count(T* cells) {
  __shared__ T staged[kCount];
  if (threadIdx.x < kCount) staged[threadIdx.x] = 0;
  __syncthreads();
  update(staged[threadIdx.x % kCount]);
  update(cells[threadIdx.x % kCount]);
  __syncthreads();
  if (threadIdx.x < kCount) cells[threadIdx.x] += staged[threadIdx.x];
}

template <class T>
bool counts() {
  T *cells, host[kCount];
  cudaMalloc(&cells, sizeof host);
  cudaMemset(cells, 0, sizeof host);
  count<<<1, kThreads>>>(cells);
  bool ok = cudaMemcpy(host, cells, sizeof host, cudaMemcpyDeviceToHost) == cudaSuccess;
  for (const T cell : host) ok &= cell == 2 * (2 * kThreads / kCount + 1);
  return ok;
}

int main() {
  const bool ok = counts<unsigned char>() && counts<short>();
  std::puts(ok ? "PASS" : "FAIL");
  return !ok;
}
