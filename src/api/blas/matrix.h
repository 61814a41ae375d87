#pragma once

#include <library_types.h>

#include <string>
#include <vector>

#include "api/cuda/stream.h"

namespace warpglass::api {

/// Throws Unsupported for a type that the stand-ins do not compute with.
size_t bytes_of(cudaDataType type);

/// A batch of matrices in device memory. A vector is a matrix of one column.
struct Matrix {
  CUdeviceptr address = 0;
  cudaDataType type = CUDA_R_32F;
  int64_t rows = 0;
  int64_t columns = 1;
  // In elements.
  int64_t row_step = 1;
  int64_t column_step = 0;
  int64_t batch_step = 0;
  bool is_pointer_array = false;  ///< `address` then holds a pointer for each of the batch.

  /// A negative step runs backwards from the last element, as in BLAS.
  static Matrix vector(CUdeviceptr address, cudaDataType type, int64_t count, int64_t step = 1);
  Matrix transposed() const;
  Matrix column(int64_t index) const;
  bool is_empty() const { return rows <= 0 || columns <= 0; }

  // These touch device memory, so only running work calls them. An access out of bounds faults.
  Matrix member(int64_t batch) const;
  std::byte* host() const;
  /// Column after column, with no gaps. Number is float or double.
  template <class Number>
  std::vector<Number> read() const;
  template <class Number>
  void write(const Number* values) const;
};

/// An alpha or a beta: read at once from the host, or when the work runs from the device.
class Scalar {
 public:
  explicit Scalar(double value = 0) : value_(value) {}
  Scalar(const void* pointer, cudaDataType type, bool is_on_device);

  double value() const { return place_.is_empty() ? value_ : place_.read<double>()[0]; }
  bool is_known_zero() const { return place_.is_empty() && value_ == 0; }
  const Matrix& place() const { return place_; }

 private:
  double value_ = 0;
  Matrix place_;
};

/// Puts a library's work on a stream, saying what it reads and writes so that `check` can tell.
void enqueue_library_work(Stream& stream, const std::vector<Matrix>& reads,
                          const std::vector<Matrix>& writes, int64_t batch,
                          std::function<void()> work, bool computes = true);

}  // namespace warpglass::api
