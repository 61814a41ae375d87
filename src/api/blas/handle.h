#pragma once

#include <cublas_v2.h>

#include "api/blas/matrix.h"

namespace warpglass::api {

struct BlasHandle {
  const void* stream_handle = nullptr;
  int pointer_mode = CUBLAS_POINTER_MODE_HOST;
  int math_mode = CUBLAS_DEFAULT_MATH;
  int atomics_mode = CUBLAS_ATOMICS_NOT_ALLOWED;
  int unit_target = 0;

  Stream& stream() const { return stream_of(stream_handle); }
  bool points_to_device() const { return pointer_mode == CUBLAS_POINTER_MODE_DEVICE; }
  Scalar scalar(const void* pointer, cudaDataType type) const {
    return {pointer, type, points_to_device()};
  }
};

using BlasHandles = Registry<BlasHandle>;

/// The matrix that is `rows` by `columns` once `transpose` has been applied to what is stored.
Matrix operand(const char* leading_name, cublasOperation_t transpose, int64_t rows, int64_t columns,
               Address address, Type type, int64_t leading);

}  // namespace warpglass::api
