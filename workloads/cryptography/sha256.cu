// Cryptography: one SHA-256 style compression for each candidate nonce.
#define NAME "sha256"
#include "../reference/common.h"

__host__ __device__ uint32_t right(uint32_t x, int by) { return x >> by | x << (32 - by); }

__host__ __device__ uint32_t compress(uint32_t nonce) {
  uint32_t w[16], s[8];
  for (int i = 0; i < 16; i++) w[i] = nonce * (2 * i + 1);
  for (int i = 0; i < 8; i++) s[i] = 0x6a09e667u * (i + 1);
#ifdef __CUDA_ARCH__
#pragma unroll
#endif
  for (int t = 0; t < 64; t++) {
    const uint32_t a = w[(t + 1) % 16], b = w[(t + 14) % 16];
    if (t >= 16) {
      w[t % 16] += (right(a, 7) ^ right(a, 18) ^ a >> 3) + w[(t + 9) % 16] +
                   (right(b, 17) ^ right(b, 19) ^ b >> 10);
    }
    const uint32_t first = s[7] + (right(s[4], 6) ^ right(s[4], 11) ^ right(s[4], 25)) +
                           ((s[4] & s[5]) ^ (~s[4] & s[6])) + 0x428a2f98u * (t + 1) + w[t % 16];
    const uint32_t second = (right(s[0], 2) ^ right(s[0], 13) ^ right(s[0], 22)) +
                            ((s[0] & s[1]) ^ (s[0] & s[2]) ^ (s[1] & s[2]));
    for (int i = 7; i > 0; i--) s[i] = s[i - 1];
    s[4] += first;
    s[0] = first + second;
  }
  return s[0] ^ s[4];
}

__global__ void hash_nonces(uint32_t* out) {
  const uint32_t nonce = blockIdx.x * blockDim.x + threadIdx.x;
  out[nonce] = compress(nonce);
}

int main() {
  const int n = 1 << 18;
  uint32_t* dOut = deviceAlloc<uint32_t>(n);
  hash_nonces<<<n / 256, 256>>>(dOut);
  const auto got = download(dOut, n);
  for (int i = 0; i < n; i += 101) expectEqual("hash", i, got[i], compress(i));
  return pass();
}
