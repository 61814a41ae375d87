// Cryptography: table-driven checksums of many short messages.
#define NAME "crc32"
#include "../reference/common.h"

constexpr int kWords = 32;

__host__ __device__ uint32_t tableEntry(uint32_t byte) {
  for (int bit = 0; bit < 8; bit++) byte = byte >> 1 ^ (byte & 1 ? 0xedb88320u : 0);
  return byte;
}

__global__ void checksums(const int* words, uint32_t* out, int n) {
  __shared__ uint32_t table[256];
  table[threadIdx.x] = tableEntry(threadIdx.x);
  __syncthreads();
  const int message = blockIdx.x * blockDim.x + threadIdx.x;
  uint32_t crc = ~0u;
  for (int w = 0; w < kWords; w++) {
    crc ^= words[w * n + message];
    for (int byte = 0; byte < 4; byte++) crc = table[crc & 255] ^ crc >> 8;
  }
  out[message] = ~crc;
}

int main() {
  const int n = 1 << 18;
  const auto words = Rng().ints(n * kWords, 0, 0x7fffffff);
  uint32_t* dOut = deviceAlloc<uint32_t>(n);
  checksums<<<n / 256, 256>>>(upload(words), dOut, n);
  const auto got = download(dOut, n);
  for (int message = 0; message < n; message += 211) {
    uint32_t crc = ~0u;
    for (int w = 0; w < kWords; w++) {
      crc ^= words[w * n + message];
      for (int byte = 0; byte < 4; byte++) crc = tableEntry(crc & 255) ^ crc >> 8;
    }
    expectEqual("crc", message, got[message], ~crc);
  }
  return pass();
}
