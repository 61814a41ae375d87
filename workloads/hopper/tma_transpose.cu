// Limited by DRAM bandwidth: a transpose through swizzled TMA tiles whose edge boxes lie partly or
// wholly out of bounds.
#define NAME "tma_transpose"
#include <cuda/ptx>

#include "hopper.h"

namespace ptx = cuda::ptx;

constexpr int TILE = 64, PANEL = 32, PANELS = TILE / PANEL;  // a box is 64 rows of 128 bytes
constexpr int THREADS = 256;

// The index of an element in its swizzled panel.
__device__ int place(int row, int col) {
  return swizzled<128>((row * PANEL + col % PANEL) * 4) / 4;
}

// No bounds checks: loads bring zeros from outside the input, and stores are clipped to the output.
__global__ void __launch_bounds__(THREADS)
    tma_transpose(const __grid_constant__ CUtensorMap mapIn,
                  const __grid_constant__ CUtensorMap mapOut) {
  __shared__ __align__(1024) float in[PANELS][TILE * PANEL], out[PANELS][TILE * PANEL];
  __shared__ uint64_t loaded;
  int row0 = blockIdx.y * TILE, col0 = blockIdx.x * TILE;

  if (threadIdx.x == 0) {
    ptx::mbarrier_init(&loaded, 1);
    ptx::fence_proxy_async(ptx::space_shared);
    for (int p = 0; p < PANELS; p++) {
      int32_t corner[2] = {col0 + p * PANEL, row0};
      ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, in[p], &mapIn, corner,
                                &loaded);
    }
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &loaded,
                                   uint32_t(sizeof(in)));
  }
  __syncthreads();
  for (int tries = 0; !ptx::mbarrier_try_wait_parity(&loaded, 0); tries++)
    if (tries == MAX_TRIES) __trap();

  // A warp reads down four columns and writes along four rows; the swizzle keeps both free of bank
  // conflicts.
  int row = threadIdx.x % TILE;
#pragma unroll
  for (int base = 0; base < TILE; base += THREADS / TILE * 4) {
    int col = base + threadIdx.x / TILE * 4;
    float4 v = *reinterpret_cast<const float4*>(&in[col / PANEL][place(row, col)]);
    out[row / PANEL][place(col, row)] = v.x;
    out[row / PANEL][place(col + 1, row)] = v.y;
    out[row / PANEL][place(col + 2, row)] = v.z;
    out[row / PANEL][place(col + 3, row)] = v.w;
  }
  ptx::fence_proxy_async(ptx::space_shared);
  __syncthreads();

  if (threadIdx.x == 0) {
    for (int p = 0; p < PANELS; p++) {
      int32_t corner[2] = {row0 + p * PANEL, col0};
      ptx::cp_async_bulk_tensor(ptx::space_global, ptx::space_shared, &mapOut, corner, out[p]);
    }
    ptx::cp_async_bulk_commit_group();
    ptx::cp_async_bulk_wait_group_read(ptx::n32_t<0>());
  }
}

int main() {
  // The output's rows are padded with zeros to `padded`, inside a larger buffer whose margins must
  // stay untouched.
  const int rows = 2957, cols = 2072, padded = 2968;
  const int pitch = ceilDiv(rows, TILE) * TILE, height = ceilDiv(cols, TILE) * TILE;
  const float untouched = -7;
  Rng rng;
  auto in = rng.signedFloats(rows * cols);
  float *dIn = upload(in), *dOut = upload(std::vector<float>(height * pitch, untouched));
  CUtensorMap mapIn = tensorMap(dIn, {cols, rows}, {PANEL, TILE}, CU_TENSOR_MAP_SWIZZLE_128B);
  CUtensorMap mapOut =
      tensorMap(dOut, {padded, cols}, {PANEL, TILE}, CU_TENSOR_MAP_SWIZZLE_128B, pitch);

  tma_transpose<<<dim3(height / TILE, pitch / TILE), THREADS>>>(mapIn, mapOut);

  auto out = download(dOut, height * pitch);
  for (int c = 0; c < height; c++)
    for (int r = 0; r < pitch; r++) {
      float want = c >= cols || r >= padded ? untouched : r >= rows ? 0 : in[r * cols + c];
      expectNear("out", c * pitch + r, out[c * pitch + r], want, 0);
    }
  release(dIn, dOut);
  return pass();
}
