// Cryptography: Fermat tests by squaring and multiplying, with a 64-bit remainder.
#define NAME "modular_power"
#include "../reference/common.h"

__host__ __device__ uint32_t power_of_two(uint32_t exponent, uint32_t modulus) {
  uint64_t result = 1, base = 2;
  for (; exponent != 0; exponent /= 2) {
    if (exponent & 1) result = result * base % modulus;
    base = base * base % modulus;
  }
  return result;
}

__global__ void fermat(uint32_t first, uint32_t* remainders) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const uint32_t candidate = first + 2 * i;
  remainders[i] = power_of_two(candidate - 1, candidate);
}

int main() {
  const int count = 1 << 16;
  const uint32_t first = 1000000007;
  uint32_t* dRemainders = deviceAlloc<uint32_t>(count);
  fermat<<<count / 128, 128>>>(first, dRemainders);
  const auto remainders = download(dRemainders, count);
  for (int i = 0; i < count; i += 61) {
    expectEqual("remainder", i, remainders[i], power_of_two(first + 2 * i - 1, first + 2 * i));
  }
  return pass();
}
