// The build puts this into each kind of container, for the tests and as the fuzzers' seeds.

__constant__ float weights[4] = {0.5f, 1, 2, 4};

__device__ __noinline__ float twice(float x) { return 2 * x; }
__device__ __noinline__ float square(float x) { return x * x; }
__device__ float (*steps[2])(float) = {twice, square};

extern "C" __global__ void nothing() {}

extern "C" __global__ void __launch_bounds__(192) reduce(float* values, int count) {
  __shared__ float partial[192];
  float sum = 0;
#pragma unroll 1
  for (int i = threadIdx.x; i < count; i += blockDim.x)
    sum += weights[i % 4] * steps[i % 2](values[i]);
  partial[threadIdx.x] = sum + __shfl_xor_sync(~0u, sum, 1);
  __syncthreads();
  atomicAdd(values, partial[191 - threadIdx.x]);
}
