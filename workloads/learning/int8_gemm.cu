// Machine learning: a quantised product with dp4a and shared tiles.
#define NAME "int8_gemm"
#include "../reference/common.h"

constexpr int kTile = 16;

__global__ void gemm_dp4a(const int* a, const int* b, int* c, int n, int words) {
  __shared__ int tileA[kTile][kTile + 1], tileB[kTile][kTile + 1];
  const int tx = threadIdx.x, ty = threadIdx.y;
  int sum = 0;
  for (int k = 0; k < words; k += kTile) {
    tileA[ty][tx] = a[(blockIdx.y * kTile + ty) * words + k + tx];
    tileB[ty][tx] = b[(blockIdx.x * kTile + ty) * words + k + tx];
    __syncthreads();
    for (int i = 0; i < kTile; i++) sum = __dp4a(tileA[ty][i], tileB[tx][i], sum);
    __syncthreads();
  }
  c[(blockIdx.y * kTile + ty) * n + blockIdx.x * kTile + tx] = sum;
}

int main() {
  const int n = 640, words = 192;
  Rng rng;
  const auto a = rng.ints(n * words, 0, 0x7fffffff), b = rng.ints(n * words, 0, 0x7fffffff);
  int* dC = deviceAlloc<int>(n * n);
  gemm_dp4a<<<dim3(n / kTile, n / kTile), dim3(kTile, kTile)>>>(upload(a), upload(b), dC, n, words);
  const auto got = download(dC, n * n);
  for (int i = 0; i < n * n; i += 401) {
    const auto* row = reinterpret_cast<const int8_t*>(&a[i / n * words]);
    const auto* column = reinterpret_cast<const int8_t*>(&b[i % n * words]);
    int want = 0;
    for (int k = 0; k < 4 * words; k++) want += row[k] * column[k];
    expectEqual("c", i, got[i], want);
  }
  return pass();
}
