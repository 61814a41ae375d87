// Cryptography: ten rounds of table look-ups as in AES, with the tables in shared memory.
#define NAME "table_cipher"
#include "../reference/common.h"

__constant__ unsigned keys[40];

__host__ __device__ uint4 encrypt(uint4 s, const unsigned* table, const unsigned* key) {
  const auto column = [&](unsigned a, unsigned b, unsigned c, unsigned d) {
    return table[a >> 24] ^ table[256 + (b >> 16 & 255)] ^ table[512 + (c >> 8 & 255)] ^
           table[768 + (d & 255)] ^ *key++;
  };
  for (int round = 0; round < 10; round++) {
    s = {column(s.x, s.y, s.z, s.w), column(s.y, s.z, s.w, s.x), column(s.z, s.w, s.x, s.y),
         column(s.w, s.x, s.y, s.z)};
  }
  return s;
}

__global__ void encrypt_blocks(uint4* data, const unsigned* tables) {
  __shared__ unsigned table[1024];
  for (int i = threadIdx.x; i < 1024; i += blockDim.x) table[i] = tables[i];
  __syncthreads();
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  data[i] = encrypt(data[i], table, keys);
}

int main() {
  const int count = 1 << 19;
  Rng rng;
  std::vector<unsigned> tables(1024);
  for (unsigned& entry : tables) entry = rng.next();
  std::vector<uint4> data(count);
  for (uint4& block : data) block = {rng.next(), rng.next(), rng.next(), rng.next()};
  CHECK(cudaMemcpyToSymbol(keys, tables.data(), sizeof keys));
  uint4* dData = upload(data);
  encrypt_blocks<<<count / 256, 256>>>(dData, upload(tables));
  expectEqual("word", 9, download(dData, 10)[9].z,
              encrypt(data[9], tables.data(), tables.data()).z);
  return pass();
}
