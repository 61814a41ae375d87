// Searching: inserting into and probing an open-addressed hash table.
#define NAME "hash_table"
#include "../reference/common.h"

constexpr unsigned kSlots = 1 << 21;

__device__ unsigned home(unsigned key) { return key * 2654435761u >> 11; }

__global__ void insert_keys(unsigned* table, const int* keys, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  const unsigned key = keys[i];
  for (unsigned slot = home(key);; slot = (slot + 1) % kSlots) {
    const unsigned old = atomicCAS(&table[slot], 0, key);
    if (old == 0 || old == key) return;
  }
}

__global__ void find_keys(const unsigned* table, const int* keys, int* found, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  const unsigned key = keys[i] + i % 2;
  unsigned slot = home(key);
  while (table[slot] != 0 && table[slot] != key) slot = (slot + 1) % kSlots;
  found[i] = table[slot] == key;
}

int main() {
  const int n = 700000;
  auto keys = Rng().ints(n, 1, 1 << 29);
  for (int& key : keys) key *= 2;
  unsigned* dTable = upload(std::vector<unsigned>(kSlots));
  int *dKeys = upload(keys), *dFound = deviceAlloc<int>(n);
  insert_keys<<<ceilDiv(n, 256), 256>>>(dTable, dKeys, n);
  find_keys<<<ceilDiv(n, 256), 256>>>(dTable, dKeys, dFound, n);
  const auto got = download(dFound, n);
  for (int i = 0; i < n; i++) expectEqual("found", i, got[i], i % 2 == 0);
  return pass();
}
