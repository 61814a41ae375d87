// Data movement: NCHW to NHWC with index arithmetic, quantising to bytes, and a tiny arg-max.
#define NAME "layout"
#include "../reference/common.h"

__global__ void to_channels_last(const float* in, float* out, int channels, int pixels, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  const int c = i % channels, pixel = i / channels % pixels, image = i / channels / pixels;
  out[i] = in[(image * channels + c) * pixels + pixel];
}

__global__ void quantise(const float4* in, char4* out, float scale, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    const float4 v = in[i];
    out[i] =
        make_char4(rintf(v.x * scale), rintf(v.y * scale), rintf(v.z * scale), rintf(v.w * scale));
  }
}

__global__ void row_argmax(const float* in, int* out, int columns) {
  const float* row = in + threadIdx.x * columns;
  int best = 0;
  for (int c = 1; c < columns; c++) {
    if (row[c] > row[best]) best = c;
  }
  out[threadIdx.x] = best;
}

int main() {
  const int channels = 48, pixels = 56 * 56, n = 24 * channels * pixels;
  const auto in = Rng().signedFloats(n);
  float *dIn = upload(in), *dOut = deviceAlloc<float>(n);
  signed char* dBytes = deviceAlloc<signed char>(n);
  int* dBest = deviceAlloc<int>(64);
  to_channels_last<<<ceilDiv(n, 256), 256>>>(dIn, dOut, channels, pixels, n);
  quantise<<<528, 256>>>(reinterpret_cast<float4*>(dIn), reinterpret_cast<char4*>(dBytes), 100,
                         n / 4);
  row_argmax<<<1, 64>>>(dIn, dBest, 100);
  expectNear("moved", 1, download(dOut, 2)[1], in[pixels], 0);
  expectEqual("byte", 5, download(dBytes, 8)[5], std::lrint(in[5] * 100));
  expectEqual("best", 0, download(dBest, 1)[0],
              std::max_element(in.begin(), in.begin() + 100) - in.begin());
  return pass();
}
