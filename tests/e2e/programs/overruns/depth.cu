// How deep may calls go? `depth` lists the probes, and `depth FUNCTION LIMIT` goes ever deeper with
// that stack limit, and prints the first depth that faults.
#include <cstdio>
#include <cstdlib>
#include <string>

__device__ int sink;

template <int kWords>
__device__ __noinline__ int descend(int depth) {
  volatile int frame[kWords];
  for (int i = 0; i < kWords; ++i) frame[i] = depth;
  return depth == 0 ? 0 : descend<kWords>(depth - 1) + frame[depth % kWords];
}

__device__ __noinline__ int scramble(int depth) {
  return depth == 0 ? sink : (scramble(depth - 1) * 3) ^ depth;
}

template <int kWords>
__global__ void with_array(int depth) {
  sink = descend<kWords>(depth);
}

__global__ void with_registers(int depth) { sink = scramble(depth); }

/// Its own frame is larger than the default limit.
__global__ void from_large_frame(int depth) {
  volatile int own[1000];
  for (int i = 0; i < 1000; ++i) own[i] = depth;
  sink = descend<32>(depth) + own[depth];
}

__global__ void with_alloca(int depth) {
  volatile int* words = (int*)alloca(64 * depth);
  for (int i = 0; i < 16 * depth; ++i) words[i] = i;
  sink = words[depth];
}

int main(int count, char** words) {
  if (count != 3) {
    for (const char* function : {"registers", "array8", "array32", "array500", "large", "alloca"}) {
      for (const int limit : {1024, 8192}) std::printf("%s %d\n", function, limit);
    }
    return 0;
  }
  const std::string name = words[1];
  cudaDeviceSetLimit(cudaLimitStackSize, std::atoi(words[2]));
  std::printf("%s %s: ", words[1], words[2]);
  constexpr int kDeepest = 900;
  for (int depth = 1; depth <= kDeepest; ++depth) {
    if (name == "registers") with_registers<<<1, 1>>>(depth);
    if (name == "array8") with_array<8><<<1, 1>>>(depth);
    if (name == "array32") with_array<32><<<1, 1>>>(depth);
    if (name == "array500") with_array<500><<<1, 1>>>(depth);
    if (name == "large") from_large_frame<<<1, 1>>>(depth);
    if (name == "alloca") with_alloca<<<1, 1>>>(depth);
    if (const cudaError_t status = cudaDeviceSynchronize()) {
      std::printf("status %d at %d\n", status, depth);
      return 0;
    }
  }
  std::printf("no fault up to %d\n", kDeepest);
}
