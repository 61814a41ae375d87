// Library code: CUB's device-wide sum and selection.
#define NAME "device_algorithms"
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_select.cuh>

#include "../reference/common.h"

struct IsSmall {
  __host__ __device__ bool operator()(int value) const { return value < 30; }
};

int main() {
  const int count = 3000000;
  const auto values = Rng().ints(count, 0, 100);
  int *dValues = upload(values), *dKept = deviceAlloc<int>(count), *dResults = deviceAlloc<int>(2);
  size_t bytes = 1 << 20;
  char* dScratch = deviceAlloc<char>(bytes);
  CHECK(cub::DeviceReduce::Sum(dScratch, bytes, dValues, dResults, count));
  CHECK(cub::DeviceSelect::If(dScratch, bytes, dValues, dKept, dResults + 1, count, IsSmall()));
  long long sum = 0;
  for (int value : values) sum += value;
  const auto got = download(dResults, 2);
  expectEqual("sum", 0, got[0], sum);
  expectEqual("kept", 0, got[1], std::count_if(values.begin(), values.end(), IsSmall()));
  return pass();
}
