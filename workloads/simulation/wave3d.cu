// Simulation: a fourth-order acoustic wave step that marches along z in registers.
#define NAME "wave3d"
#include "../reference/common.h"

constexpr int kSide = 192, kPlane = kSide * kSide, kDepth = 96;

__global__ void advance_wave(const float* __restrict__ now, float* __restrict__ other) {
  const int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 4 + threadIdx.y;
  if (x < 2 || y < 2 || x >= kSide - 2 || y >= kSide - 2) return;
  int i = 2 * kPlane + y * kSide + x;
  float back2 = now[i - 2 * kPlane], back = now[i - kPlane], here = now[i], front = now[i + kPlane];
  for (int z = 2; z < kDepth - 2; z++, i += kPlane) {
    const float front2 = now[i + 2 * kPlane];
    const float near = back + front + now[i - 1] + now[i + 1] + now[i - kSide] + now[i + kSide];
    const float far =
        back2 + front2 + now[i - 2] + now[i + 2] + now[i - 2 * kSide] + now[i + 2 * kSide];
    other[i] = 2 * here - other[i] + 0.01f * (16 * near - far - 90 * here);
    back2 = back, back = here, here = front, front = front2;
  }
}

int main() {
  const std::vector<float> flat(kPlane * kDepth, 3);
  float* dOther = upload(std::vector<float>(flat.size(), 1));
  advance_wave<<<dim3(kSide / 32, kSide / 4), dim3(32, 4)>>>(upload(flat), dOther);
  const int middle = 40 * kPlane + 50 * kSide + 60;
  expectNear("u", middle, download(dOther, flat.size())[middle], 5, 1e-4);
  return pass();
}
