// Each program here launches pairs: a slow kernel named slow_KIND_WHAT, then its mended twin. KIND
// is the kind of advice that the slow one should get. Both must give the same answer.
#pragma once
#include "../reference/common.h"

template <class T>
T* zeros(size_t n) {
  return upload(std::vector<T>(n));
}

template <class T>
void requireSame(const T* slow, const T* mended, size_t n, double tolerance = 0) {
  const std::vector<T> left = download(slow, n), right = download(mended, n);
  for (size_t i = 0; i < n; i++) {
    if (std::abs(double(left[i]) - double(right[i])) <= tolerance * (1 + std::abs(double(left[i]))))
      continue;
    printf(NAME " FAIL at %zu: %g and %g\n", i, double(left[i]), double(right[i]));
    exit(1);
  }
}
