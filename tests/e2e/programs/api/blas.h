// What the programs on cuBLAS and cuBLASLt have in common.

#pragma once

#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cmath>

#include "allocations.h"

constexpr cublasOperation_t kN = CUBLAS_OP_N;
constexpr cublasOperation_t kT = CUBLAS_OP_T;
constexpr cudaDataType kRealTypes[] = {CUDA_R_16F, CUDA_R_16BF, CUDA_R_32F,
                                       CUDA_R_64F, CUDA_R_8I,   CUDA_R_32I};

template <class T>
T* filled(size_t count, double value) {
  return upload(std::vector<T>(count, T(value)));
}

/// Small whole numbers, whose sums are exact in any order.
template <class T>
T* counting(size_t count, int first = 1) {
  std::vector<T> values;
  for (size_t i = 0; i < count; ++i) values.push_back(T(float((first + i) % 7) - 2));
  return upload(values);
}

/// The sign of a NaN is left out, since it means nothing.
template <class T>
void show_values(const char* label, const T* device, size_t count) {
  printf("%s =", label);
  for (const T& value : download(device, count)) {
    const double number = std::is_integral_v<T> ? double(value) : as_double(value);
    std::isnan(number) ? printf(" nan") : printf(" %.12g", number);
  }
  printf("\n");
}

/// The status of a call, then what it left in a vector.
#define SHOW_LEFT(call, vector, count) (SHOW(call), show_values("  " #vector, vector, count))
