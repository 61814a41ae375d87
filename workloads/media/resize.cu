// Image filters: bilinear scaling of an RGBA picture.
#define NAME "resize"
#include "../reference/common.h"

__host__ __device__ uchar4 sample(const uchar4* in, int side, float u, float v) {
  const int x = int(u), y = int(v);
  const float s = u - x, t = v - y;
  const uchar4 a = in[y * side + x], b = in[y * side + x + 1];
  const uchar4 c = in[(y + 1) * side + x], d = in[(y + 1) * side + x + 1];
  const auto mix = [&](float p, float q, float r, float w) {
    return (unsigned char)((1 - t) * (p + s * (q - p)) + t * (r + s * (w - r)));
  };
  return {mix(a.x, b.x, c.x, d.x), mix(a.y, b.y, c.y, d.y), mix(a.z, b.z, c.z, d.z), 255};
}

__global__ void scale_image(const uchar4* in, uchar4* out, int from, int to, float step) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < to && y < to) out[y * to + x] = sample(in, from, x * step, y * step);
}

int main() {
  const int from = 1201, to = 1600;
  const auto words = Rng().ints(from * from, 0, 1 << 30);
  uchar4* dOut = deviceAlloc<uchar4>(to * to);
  scale_image<<<dim3(to / 32, to / 8), dim3(32, 8)>>>(reinterpret_cast<uchar4*>(upload(words)),
                                                      dOut, from, to, 0.75f);
  const auto got = download(dOut, to * to);
  const auto* in = reinterpret_cast<const uchar4*>(words.data());
  for (int i = 0; i < to * to; i += 997) {
    expectNear("green", i, got[i].y, sample(in, from, i % to * 0.75f, i / to * 0.75f).y, 1);
  }
  return pass();
}
