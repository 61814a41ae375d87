// Machine learning: inference with a forest of complete decision trees.
#define NAME "decision_trees"
#include "../reference/common.h"

constexpr int kFeatures = 16, kDepth = 8, kNodes = 2 << kDepth, kTrees = 12;

__host__ __device__ float predict(const float* sample, const int* features, const float* values) {
  float sum = 0;
  for (int tree = 0; tree < kTrees; tree++, features += kNodes, values += kNodes) {
    int node = 1;
    for (int level = 0; level < kDepth; level++)
      node = 2 * node + (sample[features[node]] > values[node]);
    sum += values[node];
  }
  return sum;
}

__global__ void run_forest(const float* samples, const int* features, const float* values,
                           float* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = predict(samples + i * kFeatures, features, values);
}

int main() {
  const int n = 100000;
  Rng rng;
  const auto samples = rng.floats(n * kFeatures, 0, 1), values = rng.floats(kTrees * kNodes, 0, 1);
  const auto features = rng.ints(kTrees * kNodes, 0, kFeatures);
  float* dOut = deviceAlloc<float>(n);
  run_forest<<<ceilDiv(n, 128), 128>>>(upload(samples), upload(features), upload(values), dOut, n);
  const auto got = download(dOut, n);
  for (int i = 0; i < n; i += 101) {
    expectNear("score", i, got[i], predict(&samples[i * kFeatures], features.data(), values.data()),
               1e-5);
  }
  return pass();
}
