// What the twins in CUDA have in common.

#pragma once

#include <vector>

#include "programs.h"

template <class T = int>
T* unwritten(size_t count) {
  T* data = nullptr;
  cudaMalloc(&data, count * sizeof(T));
  return data;
}

template <class T = int>
T* zeros(size_t count) {
  T* data = unwritten<T>(count);
  cudaMemset(data, 0, count * sizeof(T));
  cudaDeviceSynchronize();
  return data;
}

/// 1, 2, 3...
template <class T = int>
T* counting(size_t count) {
  std::vector<T> values(count);
  for (size_t i = 0; i < count; ++i) values[i] = static_cast<T>(i + 1.0F);
  T* data = unwritten<T>(count);
  cudaMemcpy(data, values.data(), count * sizeof(T), cudaMemcpyHostToDevice);
  cudaDeviceSynchronize();
  return data;
}

template <class T = int>
T* pinned(size_t count) {
  T* data = nullptr;
  cudaMallocHost(&data, count * sizeof(T));
  for (size_t i = 0; i < count; ++i) data[i] = 0;
  return data;
}

int* managed(size_t count) {
  int* data = nullptr;
  cudaMallocManaged(&data, count * sizeof(int));
  return data;
}

/// One that nothing orders with the default stream.
inline cudaStream_t new_stream() {
  cudaStream_t stream = nullptr;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  return stream;
}

__device__ inline int global_thread() { return blockIdx.x * blockDim.x + threadIdx.x; }

/// For twins that are about the host, since a run in which no kernel ran proves nothing.
__global__ void nothing() {}

int main(int argc, char** argv) {
  if (!run_named_program(argc, argv)) return 2;
  return cudaDeviceSynchronize() == cudaSuccess ? 0 : 3;
}
