// Mends of how data lies in shared and global memory.
#define NAME "layouts"
#include "pairs.h"

template <int PITCH>
__device__ void transposeTile(const float* in, float* out, int side) {
  __shared__ float tile[32][PITCH];
  for (int row = threadIdx.y; row < 32; row += 8)
    tile[row][threadIdx.x] = in[(blockIdx.y * 32 + row) * side + blockIdx.x * 32 + threadIdx.x];
  __syncthreads();
  for (int row = threadIdx.y; row < 32; row += 8)
    out[(blockIdx.x * 32 + row) * side + blockIdx.y * 32 + threadIdx.x] = tile[threadIdx.x][row];
}
__global__ void slow_conflicts_transpose(const float* in, float* out, int side) {
  transposeTile<32>(in, out, side);
}
__global__ void mended_transpose(const float* in, float* out, int side) {
  transposeTile<33>(in, out, side);
}

template <int THREAD, int BIN>
__device__ void privateBins(const int* keys, int* out, int each) {
  __shared__ int bins[128 * 16];
  int* own = bins + threadIdx.x * THREAD;
  for (int bin = 0; bin < 16; bin++) own[bin * BIN] = 0;
  int key = keys[blockIdx.x * 128 + threadIdx.x];
  for (int i = 0; i < each; i++, key = key * 5 + 1) own[(i & 15) * BIN] += key >> 8;
  int best = 0;
  for (int bin = 0; bin < 16; bin++) best = max(best, own[bin * BIN]);
  out[blockIdx.x * 128 + threadIdx.x] = best;
}
__global__ void slow_conflicts_bins(const int* keys, int* out, int each) {
  privateBins<16, 1>(keys, out, each);
}
__global__ void mended_bins(const int* keys, int* out, int each) {
  privateBins<1, 128>(keys, out, each);
}

__global__ void slow_coalescing_scale(const float* in, float* out, int side) {
  const int at = (blockIdx.x * blockDim.x + threadIdx.x) * side + blockIdx.y;
  out[at] = 2 * in[at];
}
__global__ void mended_scale(const float* in, float* out, int side) {
  const int at = blockIdx.y * side + blockIdx.x * blockDim.x + threadIdx.x;
  out[at] = 2 * in[at];
}

__global__ void slow_coalescing_chunks(const float* in, float* out, int each) {
  const int first = (blockIdx.x * blockDim.x + threadIdx.x) * each;
  for (int i = 0; i < each; i++) out[first + i] = in[first + i] + 1;
}
__global__ void mended_chunks(const float* in, float* out, int each) {
  const int first = blockIdx.x * blockDim.x * each + threadIdx.x;
  for (int i = 0; i < each; i++) out[first + i * blockDim.x] = in[first + i * blockDim.x] + 1;
}

int main() {
  const int side = 1024, n = side * side;
  float *in = upload(Rng().floats(n, 0, 1)), *slow = zeros<float>(n), *mended = zeros<float>(n);
  slow_conflicts_transpose<<<dim3(32, 32), dim3(32, 8)>>>(in, slow, side);
  mended_transpose<<<dim3(32, 32), dim3(32, 8)>>>(in, mended, side);
  requireSame(slow, mended, n);

  const int threads = 528 * 128;
  int *keys = upload(Rng().ints(threads, 0, 1000)), *first = zeros<int>(threads),
      *second = zeros<int>(threads);
  slow_conflicts_bins<<<528, 128>>>(keys, first, 48);
  mended_bins<<<528, 128>>>(keys, second, 48);
  requireSame(first, second, threads);

  slow_coalescing_scale<<<dim3(4, side), 256>>>(in, slow, side);
  mended_scale<<<dim3(4, side), 256>>>(in, mended, side);
  requireSame(slow, mended, n);
  slow_coalescing_chunks<<<n / 16 / 128, 128>>>(in, slow, 16);
  mended_chunks<<<n / 16 / 128, 128>>>(in, mended, 16);
  requireSame(slow, mended, n);
  puts(NAME " PASS");
}
