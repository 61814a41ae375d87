// Signal processing: a full Haar transform of each row, and a 64-tap filter.
#define NAME "haar"
#include "../reference/common.h"

constexpr int kLength = 512, kRows = 2048, kTaps = 64;
__constant__ float taps[kTaps];

__global__ void haar(const float* in, float* out) {
  __shared__ float row[kLength];
  const int t = threadIdx.x, base = blockIdx.x * kLength;
  row[t] = in[base + t];
  row[t + kLength / 2] = in[base + t + kLength / 2];
  for (int half = kLength / 2; half > 0; half /= 2) {
    __syncthreads();
    float mean = 0;
    if (t < half) {
      mean = (row[2 * t] + row[2 * t + 1]) / 2;
      out[base + half + t] = row[2 * t] - mean;
    }
    __syncthreads();
    if (t < half) row[t] = mean;
  }
  if (t == 0) out[base] = row[0];
}

__global__ void filter(const float* __restrict__ in, float* out, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i + kTaps > count) return;
  float sum = 0;
  for (int k = 0; k < kTaps; k++) sum += taps[k] * in[i + k];
  out[i] = sum;
}

int main() {
  const auto signal = Rng().floats(kRows * kLength, 0, 1);
  const std::vector<float> box(kTaps, 1);
  CHECK(cudaMemcpyToSymbol(taps, box.data(), sizeof taps));
  float *dSignal = upload(signal), *dOut = deviceAlloc<float>(signal.size());
  double sum = 0;
  for (int i = 0; i < kTaps; i++) sum += signal[i];
  filter<<<signal.size() / 256, 256>>>(dSignal, dOut, signal.size());
  expectNear("filtered", 0, download(dOut, 1)[0], sum, 1e-3);
  for (int i = kTaps; i < kLength; i++) sum += signal[i];
  haar<<<kRows, kLength / 2>>>(dSignal, dOut);
  expectNear("mean", 0, download(dOut, 1)[0], sum / kLength, 1e-5);
  return pass();
}
