// Searching: counting the ways to place queens, each thread backtracking on its own stack.
#define NAME "queens"
#include "../reference/common.h"

constexpr int kSide = 10, kFixedRows = 5;

__global__ void count_placements(int starts, unsigned* total) {
  int code = blockIdx.x * blockDim.x + threadIdx.x;
  if (code >= starts) return;
  unsigned columns[kSide], left[kSide], right[kSide], untried[kSide];
  unsigned c = 0, l = 0, r = 0, found = 0;
  for (int row = 0; row < kFixedRows; row++, code /= kSide) {
    const unsigned bit = 1 << code % kSide;
    if (bit & (c | l | r)) return;
    c |= bit, l = (l | bit) << 1, r = (r | bit) >> 1;
  }
  const unsigned all = (1 << kSide) - 1;
  columns[0] = c, left[0] = l, right[0] = r, untried[0] = all & ~(c | l | r);
  for (int depth = 0; depth >= 0;) {
    if (untried[depth] == 0) {
      depth--;
      continue;
    }
    const unsigned bit = untried[depth] & -untried[depth];
    untried[depth] ^= bit;
    c = columns[depth] | bit, l = (left[depth] | bit) << 1, r = (right[depth] | bit) >> 1;
    if (c == all) {
      found++;
    } else {
      depth++;
      columns[depth] = c, left[depth] = l, right[depth] = r, untried[depth] = all & ~(c | l | r);
    }
  }
  if (found) atomicAdd(total, found);
}

int main() {
  unsigned* dTotal = upload(std::vector<unsigned>(1));
  count_placements<<<ceilDiv(100000, 128), 128>>>(100000, dTotal);
  expectEqual("ways", 0, download(dTotal, 1)[0], 724);
  return pass();
}
