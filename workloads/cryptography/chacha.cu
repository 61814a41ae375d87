// Cryptography: the ChaCha20 key stream, one 64-byte block for each thread.
#define NAME "chacha"
#include "../reference/common.h"

__host__ __device__ uint32_t rotate(uint32_t x, int by) { return x << by | x >> (32 - by); }

__host__ __device__ void quarter(uint32_t& a, uint32_t& b, uint32_t& c, uint32_t& d) {
  d = rotate(d ^ (a += b), 16);
  b = rotate(b ^ (c += d), 12);
  d = rotate(d ^ (a += b), 8);
  b = rotate(b ^ (c += d), 7);
}

__host__ __device__ void streamBlock(uint32_t key, uint32_t counter, uint32_t* out) {
  uint32_t x[16];
  for (int i = 0; i < 16; i++) x[i] = i == 12 ? counter : key * (i + 1);
  for (int round = 0; round < 10; round++) {
    for (int i = 0; i < 4; i++) quarter(x[i], x[4 + i], x[8 + i], x[12 + i]);
    for (int i = 0; i < 4; i++) {
      quarter(x[i], x[4 + (i + 1) % 4], x[8 + (i + 2) % 4], x[12 + (i + 3) % 4]);
    }
  }
  for (int i = 0; i < 16; i++) out[i] = x[i] + (i == 12 ? counter : key * (i + 1));
}

__global__ void chacha20(uint32_t key, uint32_t* out) {
  const int block = blockIdx.x * blockDim.x + threadIdx.x;
  streamBlock(key, block, out + block * 16);
}

int main() {
  const int blocks = 1 << 18;
  uint32_t* dOut = deviceAlloc<uint32_t>(blocks * 16);
  chacha20<<<blocks / 128, 128>>>(0x61707865, dOut);
  const auto got = download(dOut, blocks * 16);
  for (int block = 0; block < blocks; block += 101) {
    uint32_t want[16];
    streamBlock(0x61707865, block, want);
    for (int i = 0; i < 16; i++) expectEqual("word", block, got[block * 16 + i], want[i]);
  }
  return pass();
}
