// Machine learning: attention with an online softmax, a warp for each query.
#define NAME "attention"
#include "../reference/common.h"

constexpr int kHead = 64;

__global__ void attend(const float2* q, const float2* k, const float2* v, float2* out, int keys) {
  const int lane = threadIdx.x, query = blockIdx.x * blockDim.y + threadIdx.y;
  const float2 mine = q[query * 32 + lane];
  float2 sum = {0, 0};
  float top = -INFINITY, total = 0;
  for (int key = 0; key < keys; key++) {
    const float2 other = k[key * 32 + lane], value = v[key * 32 + lane];
    float score = mine.x * other.x + mine.y * other.y;
    for (int d = 16; d > 0; d /= 2) score += __shfl_xor_sync(FULL_WARP, score, d);
    const float newTop = fmaxf(top, score);
    const float fade = __expf(top - newTop), weight = __expf(score - newTop);
    sum = {sum.x * fade + weight * value.x, sum.y * fade + weight * value.y};
    total = total * fade + weight;
    top = newTop;
  }
  out[query * 32 + lane] = {sum.x / total, sum.y / total};
}

int main() {
  const int queries = 2048, keys = 128;
  Rng rng;
  const auto q = rng.signedFloats(queries * kHead);
  const auto k = rng.signedFloats(keys * kHead), v = rng.signedFloats(keys * kHead);
  const auto pairs = [](const std::vector<float>& x) {
    return reinterpret_cast<float2*>(upload(x));
  };
  float2* dOut = deviceAlloc<float2>(queries * 32);
  attend<<<queries / 4, dim3(32, 4)>>>(pairs(q), pairs(k), pairs(v), dOut, keys);
  const auto got = download(dOut, queries * 32);
  for (int query = 0; query < queries; query += 19) {
    double sum = 0, total = 0;
    for (int key = 0; key < keys; key++) {
      double score = 0;
      for (int d = 0; d < kHead; d++) score += q[query * kHead + d] * k[key * kHead + d];
      sum += exp(score) * v[key * kHead], total += exp(score);
    }
    expectNear("out", query, got[query * 32].x, sum / total, 1e-3);
  }
  return pass();
}
