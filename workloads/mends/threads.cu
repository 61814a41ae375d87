// Mends of how work is dealt to threads, and of what each thread keeps.
#define NAME "threads"
#include "pairs.h"

__device__ float churn(float x, int path, int rounds) {
  if (path == 0) {
    for (int i = 0; i < rounds; i++) x = x * 0.99f + 0.5f;
  } else if (path == 1) {
    for (int i = 0; i < rounds; i++) x = x * x * 0.2f + 0.1f;
  } else if (path == 2) {
    for (int i = 0; i < rounds; i++) x = (1 - x) * x * 2.5f;
  } else {
    for (int i = 0; i < rounds; i++) x = 0.3f - x * 0.7f;
  }
  return x;
}
__global__ void slow_divergence_paths(const float* in, float* out, int rounds) {
  const int at = blockIdx.x * 128 + threadIdx.x;
  out[at] = churn(in[at], at % 4, rounds);
}
__global__ void mended_paths(const float* in, float* out, int rounds) {
  const int at = blockIdx.x * 128 + threadIdx.x % 32 * 4 + threadIdx.x / 32;
  out[at] = churn(in[at], at % 4, rounds);
}

__global__ void slow_precision_curve(const float* in, float* out, int rounds) {
  float x = in[blockIdx.x * blockDim.x + threadIdx.x];
  for (int i = 0; i < rounds; i++) x = 0.31 * x * (1.0 - x) + 0.2;
  out[blockIdx.x * blockDim.x + threadIdx.x] = x;
}
__global__ void mended_curve(const float* in, float* out, int rounds) {
  float x = in[blockIdx.x * blockDim.x + threadIdx.x];
  for (int i = 0; i < rounds; i++) x = 0.31f * x * (1.0f - x) + 0.2f;
  out[blockIdx.x * blockDim.x + threadIdx.x] = x;
}

__device__ void mixMany(const float* in, float* out, int rounds) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  float values[48];
#pragma unroll
  for (int i = 0; i < 48; i++) values[i] = in[at] + i;
  for (int round = 0; round < rounds; round++) {
#pragma unroll
    for (int i = 0; i < 48; i++) values[i] = values[i] * 0.5f + values[(i + 7) % 48];
  }
  float sum = 0;
#pragma unroll
  for (int i = 0; i < 48; i++) sum += values[i];
  out[at] = sum;
}
__global__ void __launch_bounds__(256, 8) slow_spills_mix(const float* in, float* out, int rounds) {
  mixMany(in, out, rounds);
}
__global__ void mended_mix(const float* in, float* out, int rounds) { mixMany(in, out, rounds); }

__global__ void slow_local_array_window(const float* in, float* out, int taps, int rounds) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  float window[16];
  for (int i = 0; i < taps; i++) window[i] = in[at] + i;
  for (int round = 0; round < rounds; round++) {
    for (int i = 1; i < taps; i++) window[i] = 0.5f * window[i] + window[i - 1];
  }
  out[at] = window[taps - 1];
}
__global__ void mended_window(const float* in, float* out, int rounds) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  float window[16];
  for (int i = 0; i < 16; i++) window[i] = in[at] + i;
  for (int round = 0; round < rounds; round++) {
    for (int i = 1; i < 16; i++) window[i] = 0.5f * window[i] + window[i - 1];
  }
  out[at] = window[15];
}

__device__ void wave(const float* in, float* out, int rounds) {
  float x = in[blockIdx.x * blockDim.x + threadIdx.x], sum = 0;
  for (int i = 0; i < rounds; i++) sum += __sinf(x * i) * __cosf(x + i);
  out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}
__global__ void slow_idle_units_wave(const float* in, float* out, int rounds) {
  wave(in, out, rounds);
}
__global__ void mended_wave(const float* in, float* out, int rounds) { wave(in, out, rounds); }

__device__ void lookUp(const float* in, float* out) {
  extern __shared__ float staged[];
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  staged[threadIdx.x] = in[at];
  __syncthreads();
  out[at] = staged[threadIdx.x ^ 1] + staged[threadIdx.x ^ 64];
}
__global__ void slow_occupancy_lookup(const float* in, float* out) { lookUp(in, out); }
__global__ void mended_lookup(const float* in, float* out) { lookUp(in, out); }

int main() {
  const int n = 1 << 20;
  float *in = upload(Rng().floats(n, 0, 1)), *slow = zeros<float>(n), *mended = zeros<float>(n);
  slow_divergence_paths<<<528, 128>>>(in, slow, 192);
  mended_paths<<<528, 128>>>(in, mended, 192);
  requireSame(slow, mended, n);
  slow_precision_curve<<<528, 256>>>(in, slow, 64);
  mended_curve<<<528, 256>>>(in, mended, 64);
  requireSame(slow, mended, n, 1e-4);
  slow_spills_mix<<<264, 256>>>(in, slow, 8);
  mended_mix<<<264, 256>>>(in, mended, 8);
  requireSame(slow, mended, n, 1e-4);
  slow_local_array_window<<<264, 256>>>(in, slow, 16, 10);
  mended_window<<<264, 256>>>(in, mended, 10);
  requireSame(slow, mended, n, 1e-4);
  slow_idle_units_wave<<<8, 1024>>>(in, slow, 400);
  mended_wave<<<128, 64>>>(in, mended, 400);
  requireSame(slow, mended, n, 1e-4);
  slow_occupancy_lookup<<<n / 128, 128, 48 * 1024>>>(in, slow);
  mended_lookup<<<n / 128, 128, 512>>>(in, mended);
  requireSame(slow, mended, n, 1e-4);
  puts(NAME " PASS");
}
