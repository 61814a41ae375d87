// Signal processing: batched 512-point Stockham FFTs in shared memory.
#define NAME "fft"
#include "../reference/common.h"

constexpr int kPoints = 512;

__global__ void fft_rows(float2* data) {
  __shared__ float2 buffer[2][kPoints];
  const int t = threadIdx.x;
  data += blockIdx.x * kPoints;
  buffer[0][t] = data[t];
  buffer[0][t + kPoints / 2] = data[t + kPoints / 2];
  int from = 0;
  for (int span = 1; span < kPoints; span *= 2, from ^= 1) {
    __syncthreads();
    const int k = t & (span - 1);
    float s, c;
    __sincosf(-3.14159265f * k / span, &s, &c);
    const float2 a = buffer[from][t], b = buffer[from][t + kPoints / 2];
    const float2 turned = {b.x * c - b.y * s, b.x * s + b.y * c};
    buffer[from ^ 1][2 * t - k] = {a.x + turned.x, a.y + turned.y};
    buffer[from ^ 1][2 * t - k + span] = {a.x - turned.x, a.y - turned.y};
  }
  __syncthreads();
  data[t] = buffer[from][t];
  data[t + kPoints / 2] = buffer[from][t + kPoints / 2];
}

int main() {
  const int rows = 3000;
  const auto in = Rng().signedFloats(2 * rows * kPoints);
  float* dData = upload(in);
  fft_rows<<<rows, kPoints / 2>>>(reinterpret_cast<float2*>(dData));
  const auto got = download(dData, in.size());
  for (int row = 0; row < rows; row += 17) {
    const int k = row % kPoints;
    double want = 0;
    for (int j = 0; j < kPoints; j++) {
      const double angle = -2 * M_PI * j * k / kPoints;
      const float* x = &in[2 * (row * kPoints + j)];
      want += x[0] * cos(angle) - x[1] * sin(angle);
    }
    expectNear("bin", row, got[2 * (row * kPoints + k)], want, 1e-2);
  }
  return pass();
}
