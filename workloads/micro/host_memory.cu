// Kernels that read and write pinned memory across the link. It also prints what first touching
// managed memory costs, by events, because Nsight Compute moves the pages before it times a kernel.
#define NAME "host_memory"
#include "../reference/common.h"

__global__ void copy_words(const int* in, int* out, int stride) {
  const size_t at = size_t(blockIdx.x * blockDim.x + threadIdx.x) * stride;
  out[at] = in[at];
}

__global__ void follow_links(const int* next, int* out, int steps) {
  int at = 0;
  for (int step = 0; step < steps; step++) at = next[at];
  *out = at;
}

int main() {
  const int n = 1 << 20;
  int *pinned, *device = deviceAlloc<int>(n);
  CHECK(cudaMallocHost(&pinned, n * sizeof(int)));
  for (int i = 0; i < n; i++) pinned[i] = (i + 1024) % n;
  follow_links<<<1, 1>>>(pinned, device, 50);
  copy_words<<<n / 256, 256>>>(pinned, device, 1);
  copy_words<<<n / 256, 256>>>(device, pinned, 1);
  copy_words<<<n / 32 / 256, 256>>>(pinned, device, 32);
  copy_words<<<n / 32 / 256, 256>>>(device, pinned, 32);
  CHECK(cudaDeviceSynchronize());
  if (getenv("MANAGED") == nullptr) return 0;

  cudaEvent_t start, end;
  CHECK(cudaEventCreate(&start));
  CHECK(cudaEventCreate(&end));
  for (const int words : {1 << 10, 1 << 10, 1 << 16, 1 << 20, 1 << 23, 1 << 25}) {
    int* managed;
    CHECK(cudaMallocManaged(&managed, words * sizeof(int)));
    std::fill_n(managed, words, 1);
    float milliseconds;
    CHECK(cudaEventRecord(start));
    copy_words<<<words / 256, 256>>>(managed, managed, 1);
    CHECK(cudaEventRecord(end));
    CHECK(cudaEventSynchronize(end));
    CHECK(cudaEventElapsedTime(&milliseconds, start, end));
    printf("%d bytes of managed memory: %.0f us\n", words * 4, milliseconds * 1e3);
    release(managed);
  }
}
