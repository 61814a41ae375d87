// Races that only look harmless, and a wait for a block's own atomics, in grids of many blocks.

#include <climits>

#include "twins.h"

__global__ void scale_by_largest(int* largest, int* out, int* copy) {
  out[blockIdx.x] = 3 * *copy;                  // finds race
  if (blockIdx.x == 9) atomicMax(largest, 77);  // finds race
}
TWINS(stored_read_races_with_a_maximum) {
  int* largest = zeros(2);
  scale_by_largest<<<10, 1>>>(largest, zeros(10), largest + (kBug ? 0 : 1));
}

__global__ void look_and_copy(int* largest, int* out, int* copy) {
  if (blockIdx.x == 0) *out = *copy + 1;  // finds race
  __syncthreads();
  const int own = blockIdx.x == 39 && threadIdx.x == 0 ? 77 : 0;
  if (*largest < own) atomicMax(largest, own);  // finds race
}
TWINS(harmless_looks_hide_no_other_read) {
  int* largest = zeros(2);
  look_and_copy<<<40, 1>>>(largest, zeros(1), largest + (kBug ? 0 : 1));
}

__global__ void take_and_reset(int* counter, int* total, const int* taken) {
  if (blockIdx.x == 0) *total = *taken;
  if (blockIdx.x % 9 == 0) *counter = 0;  // finds race
}
TWINS(counter_is_read_before_two_blocks_reset_it) {
  int* counter = counting(2);
  take_and_reset<<<10, 1>>>(counter, zeros(1), counter + (kBug ? 0 : 1));
}

__global__ void count_to_least(int* least, unsigned* out, bool waits) {
  if (threadIdx.x == 0) least[blockIdx.x] = waits ? INT_MAX : 50;
  __syncthreads();
  atomicMin(least + blockIdx.x, 10 + threadIdx.x);  // finds race
  if (waits) __syncthreads();
  const int rounds = least[blockIdx.x];  // finds race
  unsigned hash = threadIdx.x;
  for (int round = 0; round < rounds; ++round) hash = hash * hash + round;
  out[global_thread()] = hash;
}
TWINS(loop_runs_to_its_blocks_own_minimum) {
  count_to_least<<<8, 64>>>(zeros(8), zeros<unsigned>(512), !kBug);
}
