// Helpers for the microbenchmarks, each of whose launches isolates one figure of a description.
#pragma once
#include "../reference/common.h"

constexpr int kUnits = 132;

/// Device memory that holds zeros, for kernels that only care where they read.
template <class T>
T* zeros(size_t count) {
  T* data = deviceAlloc<T>(count);
  CHECK(cudaMemset(data, 0, count * sizeof(T)));
  return data;
}

__device__ inline unsigned threadNumber() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ inline unsigned scramble(unsigned x) {
  x *= 0x9e3779b1u;
  x ^= x >> 15;
  x *= 0x85ebca6bu;
  return x ^ x >> 13;
}

/// Keeps `value` alive at the cost of a store that never happens.
template <class T>
__device__ void keep(T value, void* out) {
  if (value == T(12345)) *static_cast<T*>(out) = value;
}

template <int kSteps>
__global__ void straight_code(float* out, float scale) {
  float a = threadIdx.x, b = a + 1, c = a + 2, d = a + 3;
#pragma unroll kSteps
  for (int step = 0; step < kSteps / 4; step++) {
    a = a * scale + 1;
    b = b * scale + 1;
    c = c * scale + 1;
    d = d * scale + 1;
  }
  keep(a + b + c + d, out);
}

inline int finish() {
  CHECK(cudaGetLastError());
  CHECK(cudaDeviceSynchronize());
  return pass();
}
