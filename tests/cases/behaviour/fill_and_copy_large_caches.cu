// Gigabytes are filled, copied and cleared again, to the byte, at the cost of the few pages that are used.
// expect: run
// options: --max-memory 1GiB
#include <cstdio>

constexpr size_t kBytes = size_t{3} << 30;

static bool holds(const char* place, int wanted) {
  unsigned char byte = 0;
  return cudaMemcpy(&byte, place, 1, cudaMemcpyDeviceToHost) == cudaSuccess && byte == wanted;
}

__global__ void mark(char* place) { *place += 1; }

int main() {
  char *cache, *copy;
  cudaMalloc(&cache, kBytes);
  cudaMalloc(&copy, kBytes);
  char* const middle = cache + kBytes / 2 + 77;

  cudaMemset(cache + 3, 0x5a, kBytes - 8);
  mark<<<1, 1>>>(middle);
  bool ok = holds(cache + 2, 0) && holds(cache + 3, 0x5a) && holds(cache + kBytes - 6, 0x5a) &&
            holds(cache + kBytes - 5, 0) && holds(middle, 0x5b) && holds(middle + (16 << 20), 0x5a);

  cudaMemset2D(cache, 1 << 16, 0, 1 << 16, kBytes >> 16);
  ok = ok && holds(cache + 3, 0) && holds(middle, 0) && holds(middle + (16 << 20), 0);

  mark<<<1, 1>>>(middle);
  mark<<<1, 1>>>(copy + kBytes / 3);
  cudaMemcpy(copy, cache, kBytes, cudaMemcpyDeviceToDevice);
  ok = ok && holds(copy + (middle - cache), 1) && holds(copy + kBytes / 3, 0);

  // Many smaller caches.
  cudaFree(copy);
  for (int layer = 0; layer < 8; ++layer) {
    cudaMalloc(&copy, 512 << 20);
    cudaMemsetAsync(copy, 0, 512 << 20);
    mark<<<1, 1>>>(copy + 12345);
    ok = ok && holds(copy + 12345, 1);
  }
  std::puts(ok ? "PASS" : "FAIL");
  return !ok;
}
