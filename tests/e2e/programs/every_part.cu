// A short program that touches every part of a GPU, to try descriptions with.

#include <cuda_fp16.h>

__constant__ float weights[32];

__global__ void touch(float* data, cudaTextureObject_t texture, int rounds) {
  __shared__ float tile[64];
  volatile float spilled[8];
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  tile[threadIdx.x] = data[i * 33] + weights[threadIdx.x % 32] + tex1Dfetch<float>(texture, i);
  spilled[i % 8] = 1;
  __syncthreads();
  float value = tile[63 - threadIdx.x] + spilled[i % 8];
  for (int round = 0; round < rounds + i % 2; ++round) value = __sinf(value) * 0.5 + 0.1;
  value += __half2float(__hmul(value, value)) + __shfl_xor_sync(~0U, value, 1);
  atomicAdd(data + 1, value);
  atomicAdd(reinterpret_cast<int*>(data) + 2, i);
  __threadfence();
  data[i * 33 + 3] = value;
}

int main() {
  static float host[256 * 33];
  float* data = nullptr;
  cudaDeviceProp properties;
  cudaGetDeviceProperties(&properties, 0);
  int blocks = 0;
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, touch, 64, 0);
  if (cudaMalloc(&data, sizeof host) != cudaSuccess) return 1;
  cudaMemcpy(data, host, sizeof host, cudaMemcpyHostToDevice);

  cudaResourceDesc resource{cudaResourceTypeLinear};
  resource.res.linear = {data, cudaCreateChannelDesc<float>(), sizeof host};
  const cudaTextureDesc sampling{};
  cudaTextureObject_t texture = 0;
  cudaCreateTextureObject(&texture, &resource, &sampling, nullptr);
  touch<<<4, 64>>>(data, texture, 2);
  return cudaGetLastError() != cudaSuccess || cudaDeviceSynchronize() != cudaSuccess;
}
