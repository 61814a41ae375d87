// The [launch] figures: fixed cost, dispatch rate, turnaround of a block, cold instruction fetch.
#define NAME "launch"
#include "micro.h"

__global__ void empty() {}

__global__ void store_once(int* out) { out[threadNumber()] = 1; }

__global__ void copy_once(const int* in, int* out) { out[threadNumber()] = in[threadNumber()]; }

int main() {
  int* data = zeros<int>(1 << 20);
  empty<<<1, 32>>>();
  empty<<<kUnits, 1024>>>();
  for (int threads : {32, 128, 256, 512, 1024}) empty<<<kUnits * 128, threads>>>();
  // So much shared memory that a unit holds one block, which shows the gap between two.
  constexpr int kMostShared = 200 << 10;
  CHECK(cudaFuncSetAttribute(empty, cudaFuncAttributeMaxDynamicSharedMemorySize, kMostShared));
  for (int threads : {32, 256, 1024}) empty<<<kUnits * 32, threads, kMostShared>>>();
  CHECK(cudaFuncSetAttribute(store_once, cudaFuncAttributeMaxDynamicSharedMemorySize, kMostShared));
  store_once<<<kUnits * 32, 32, kMostShared>>>(data);
  store_once<<<1, 32>>>(data);
  copy_once<<<1, 32>>>(data, data + 4096);
  copy_once<<<kUnits, 256>>>(data, data + (1 << 19));
  float* out = reinterpret_cast<float*>(data);
  straight_code<256><<<1, 32>>>(out, 0.5f);
  straight_code<1024><<<1, 32>>>(out, 0.5f);
  straight_code<4096><<<1, 32>>>(out, 0.5f);
  straight_code<4096><<<kUnits, 128>>>(out, 0.5f);
  return finish();
}
