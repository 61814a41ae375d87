// Makes the mistake that its argument names. Tests find lines by their comments.

#include <unistd.h>

#include <cstdio>
#include <string>

__global__ void fill(int* values) {
  values[threadIdx.x] = 1;  // overruns
}

__global__ void spin(volatile int* flag) {
  printf("spinning\n");
  while (*flag == 0) {
  }
}

__global__ void ask_type() { asm volatile("{ .reg .pred p; .reg .b64 t; istypep.texref p, t; }"); }

int main(int, char** argv) {
  const std::string mistake = argv[1];
  int* values = nullptr;
  cudaMalloc(&values, 256 * sizeof(int));
  cudaMemset(values, 0, 256 * sizeof(int));
  if (mistake == "none") fill<<<1, 256>>>(values);
  if (mistake == "overrun") fill<<<1, 257>>>(values);
  if (mistake == "block") fill<<<1, 2048>>>(values);
  if (mistake == "instruction") ask_type<<<1, 1>>>();
  if (mistake == "dereference") return values[3];
  if (mistake == "call") cudaDestroyExternalMemory(nullptr);
  if (mistake == "spin") {
    printf("%d\n", getpid());
    fflush(stdout);
    spin<<<1, 1>>>(values);
  }
  const cudaError_t launched = cudaGetLastError();
  return launched != cudaSuccess || cudaDeviceSynchronize() != cudaSuccess;
}
