// Finance: option prices on a binomial tree, one block for each, in double precision.
#define NAME "binomial"
#include "../reference/common.h"

constexpr int kSteps = 255;

__host__ __device__ double payoff(double spot, int ups) {
  return fmax(spot * exp(0.01 * (2 * ups - kSteps)) - 1, 0.0);
}

__global__ void price_options(const float* spots, double* prices) {
  __shared__ double values[kSteps + 2];
  const int node = threadIdx.x;
  double value = payoff(spots[blockIdx.x], node);
  for (int step = kSteps; step > 0; step--) {
    values[node] = value;
    __syncthreads();
    if (node < step) value = 0.499 * (value + values[node + 1]);
    __syncthreads();
  }
  if (node == 0) prices[blockIdx.x] = value;
}

int main() {
  const int options = 600;
  const auto spots = Rng().floats(options, 0.8f, 1.2f);
  double* dPrices = deviceAlloc<double>(options);
  price_options<<<options, kSteps + 1>>>(upload(spots), dPrices);
  std::vector<double> values(kSteps + 1);
  for (int node = 0; node <= kSteps; node++) values[node] = payoff(spots[0], node);
  for (int step = kSteps; step > 0; step--) {
    for (int node = 0; node < step; node++)
      values[node] = 0.499 * (values[node] + values[node + 1]);
  }
  expectNear("price", 0, download(dPrices, 1)[0], values[0], 1e-9);
  return pass();
}
