// Exits while a kernel, or else a stream, waits for a flag that nobody will set.

#include <cuda.h>

__global__ void serve(const volatile int* flag) {
  while (*flag == 0) continue;
}

int main(int argc, char**) {
  int* flag;
  cudaMallocHost(&flag, sizeof *flag);
  *flag = 0;
  if (argc > 1) cuStreamWaitValue32(nullptr, reinterpret_cast<CUdeviceptr>(flag), 1, 0);
  serve<<<1, 1>>>(flag);
}
