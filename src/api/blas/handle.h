#pragma once

#include <cublas_v2.h>

#include "api/blas/matrix.h"

// The stand-ins for cuBLAS and cuBLASLt compute on the host. They refuse with the driver's
// statuses, which are translated on the way out.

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

/// Refuses, naming the argument, if it is below `least`.
void require_at_least(const char* argument, int64_t value, int64_t least);

}  // namespace warpglass::api
