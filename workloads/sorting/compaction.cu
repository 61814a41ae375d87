// Stream compaction with one atomic for each warp.
#define NAME "compaction"
#include "../reference/common.h"

__global__ void keep_positive(const int* in, int* out, int* count, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x, lane = threadIdx.x % 32;
  const int value = i < n ? in[i] : 0;
  const unsigned keepers = __ballot_sync(FULL_WARP, value > 0);
  int first = 0;
  if (lane == 0) first = atomicAdd(count, __popc(keepers));
  first = __shfl_sync(FULL_WARP, first, 0);
  if (value > 0) out[first + __popc(keepers & ((1u << lane) - 1))] = value;
}

int main() {
  const int n = 2000000;
  const auto in = Rng().ints(n, -1000, 500);
  int *dOut = deviceAlloc<int>(n), *dCount = upload(std::vector<int>(1));
  keep_positive<<<ceilDiv(n, 256), 256>>>(upload(in), dOut, dCount, n);
  long long got = 0, want = 0;
  for (int value : download(dOut, download(dCount, 1)[0])) got += value;
  for (int value : in) want += std::max(value, 0);
  expectEqual("sum", 0, got, want);
  return pass();
}
