// Searching: counting a pattern in text, a thread for each position.
#define NAME "string_search"
#include "../reference/common.h"

__global__ void count_matches(const char* text, int n, const char* pattern, int length,
                              int* count) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  if (at + length > n) return;
  for (int i = 0; i < length; i++) {
    if (text[at + i] != pattern[i]) return;
  }
  atomicAdd(count, 1);
}

int main() {
  const int n = 3000000, length = 6;
  const auto letters = Rng().ints(n, 'a', 'e');
  const std::vector<char> text(letters.begin(), letters.end());
  char* dText = upload(text);
  int* dCount = upload(std::vector<int>(1));
  count_matches<<<ceilDiv(n, 512), 512>>>(dText, n, dText + 1000, length, dCount);
  int want = 0;
  for (int at = 0; at + length <= n; at++)
    want += std::equal(&text[at], &text[at] + length, &text[1000]);
  expectEqual("count", 0, download(dCount, 1)[0], want);
  return pass();
}
