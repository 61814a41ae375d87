// Does one thing that the GPU refuses or faults on, named by its argument, and exits with 0.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <cuda.h>
#include <unistd.h>

#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <string>

__global__ void work(int* value) { *value = 1; }
__global__ void need_positive(int count) { assert(count > 0); }
__global__ void give_up() { __trap(); }
__global__ void endless(volatile int* flag) {
  while (*flag != 2) continue;
}

int* value;
int host[2];

[[gnu::noinline]] cudaError_t copy_backwards() {
  return cudaMemcpy(host, value, sizeof(int), static_cast<cudaMemcpyKind>(77));
}

[[gnu::noinline]] CUresult launch_through_driver() {
  cudaFunction_t function = nullptr;
  cudaGetFuncBySymbol(&function, reinterpret_cast<void*>(work));
  void* arguments[] = {&value};
  return cuLaunchKernel(function, 1, 1, 1, 2048, 1, 1, 0, nullptr, arguments, nullptr);
}

[[gnu::noinline]] cl_int read_past_buffer() {
  cl_platform_id platform;
  cl_device_id device;
  clGetPlatformIDs(1, &platform, nullptr);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, nullptr);
  cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, nullptr);
  cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof(int), nullptr, nullptr);
  return clEnqueueReadBuffer(queue, buffer, true, 0, sizeof host, host, 0, nullptr, nullptr);
}

int main(int argc, char** argv) {
  const std::string what = argv[1];
  cudaMalloc(&value, sizeof(int));
  const int launches = argc > 2 ? std::atoi(argv[2]) : 1;
  for (int i = 0; i < launches; ++i) work<<<1, 1>>>(value);

  if (what == "launch") work<<<1, 2048>>>(value);  // Ignored.
  if (what == "copy") copy_backwards();
  if (what == "driver") launch_through_driver();
  if (what == "opencl") read_past_buffer();
  if (what == "overwritten") {
    work<<<1, 2048>>>(value);
    cudaSetDevice(99);
    cudaGetLastError();
  }

  if (what == "read launch") {
    work<<<1, 2048>>>(value);
    if (cudaPeekAtLastError() != cudaSuccess) puts("refused");
  }
  if (what == "read copy later") {
    copy_backwards();
    if (cudaGetLastError() != cudaSuccess) puts("refused");
  }
  if (what == "read copy" && copy_backwards() != cudaSuccess) puts("refused");
  if (what == "read driver" && launch_through_driver() != CUDA_SUCCESS) puts("refused");
  if (what == "read opencl" && read_past_buffer() != CL_SUCCESS) puts("refused");

  if (what == "large blocks") {
    need_positive<<<1, 256>>>(1);
    cudaGetLastError();
  }
  if (what == "assertion") need_positive<<<1, 1>>>(0);
  if (what == "trap") give_up<<<1, 1>>>();
  if (what == "abandon") {
    endless<<<1, 1>>>(value);
    _exit(0);
  }
  cudaDeviceSynchronize();
}
