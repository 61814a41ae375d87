// Graphics: blending four bone matrices for each vertex of a mesh.
#define NAME "skinning"
#include "../reference/common.h"

constexpr int kVertices = 400000, kBones = 64;

__global__ void skin(const float3* rest, const uchar4* bones, const float4* weights,
                     const float4* __restrict__ rows, float3* posed) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= kVertices) return;
  const float3 p = rest[i];
  const uchar4 b = bones[i];
  const float4 w = weights[i];
  const auto along = [&](int axis) {
    const auto moved = [&](int bone) {
      const float4 row = rows[3 * bone + axis];
      return row.x * p.x + row.y * p.y + row.z * p.z + row.w;
    };
    return w.x * moved(b.x) + w.y * moved(b.y) + w.z * moved(b.z) + w.w * moved(b.w);
  };
  posed[i] = {along(0), along(1), along(2)};
}

int main() {
  Rng rng;
  const auto rest = rng.floats(3 * kVertices, -1, 1);
  std::vector<uint8_t> bones(4 * kVertices);
  for (size_t i = 0; i < bones.size(); i++) bones[i] = (i / 4000 + rng.range(0, 4)) % kBones;
  std::vector<float4> rows;
  for (int bone = 0; bone < kBones; bone++) {
    rows.insert(rows.end(), {{1, 0, 0, 2}, {0, 1, 0, 2}, {0, 0, 1, 2}});
  }
  float* dPosed = deviceAlloc<float>(rest.size());
  skin<<<ceilDiv(kVertices, 128), 128>>>(
      reinterpret_cast<float3*>(upload(rest)), reinterpret_cast<uchar4*>(upload(bones)),
      upload(std::vector<float4>(kVertices, {0.4f, 0.3f, 0.2f, 0.1f})), upload(rows),
      reinterpret_cast<float3*>(dPosed));
  const auto posed = download(dPosed, rest.size());
  for (size_t i = 0; i < rest.size(); i += 101) expectNear("posed", i, posed[i], rest[i] + 2, 1e-5);
  return pass();
}
