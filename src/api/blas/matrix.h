#pragma once

#include <library_types.h>

#include <complex>
#include <string>
#include <vector>

#include "api/cuda/stream.h"
#include "api/entry/libraries.h"

// What the stand-ins for all the libraries compute with.

namespace warpglass::api {

using Address = CUdeviceptr;
using Type = cudaDataType;
using Complex = std::complex<double>;

/// Throws Unsupported for a type that the stand-ins do not compute with.
size_t bytes_of(Type type);
/// Such as "bf16".
const char* name_of_type(Type type);
inline bool is_complex(Type type) {
  return type == CUDA_C_32F || type == CUDA_C_64F || type == CUDA_C_16F;
}
inline bool is_fp8(Type type) { return type == CUDA_R_8F_E4M3 || type == CUDA_R_8F_E5M2; }
/// The type of each part of a complex number; any other type as it is.
Type real_part_of(Type type);
/// The type that the letter after the library's prefix names, as in cublasZgemm or
/// cusolverDnSgetrf.
Type type_of_call();

/// A batch of matrices in device memory. A vector is a matrix of one column.
struct Matrix {
  Address address = 0;
  Type type = CUDA_R_32F;
  int64_t rows = 0;
  int64_t columns = 1;
  // In elements.
  int64_t row_step = 1;
  int64_t column_step = 0;
  int64_t batch_step = 0;
  bool is_pointer_array = false;  ///< `address` then holds a pointer for each of the batch.
  bool is_conjugated = false;
  /// If only one triangle is used, the rest may never have been written.
  bool is_partly_read = false;

  /// A negative step runs backwards from the last element, as in BLAS.
  static Matrix vector(Address address, Type type, int64_t count, int64_t step = 1);
  /// Stored column by column. Refuses sizes that cannot be.
  static Matrix stored(Address address, Type type, int64_t rows, int64_t columns, int64_t leading,
                       const char* leading_name = "lda");
  Matrix transposed() const;
  Matrix batched(int64_t step) const;
  Matrix through_pointers() const;
  Matrix in_part() const;
  Matrix column(int64_t index) const;
  bool is_empty() const { return rows <= 0 || columns <= 0; }
  int64_t size() const { return is_empty() ? 0 : rows * columns; }

  // These touch device memory, so only running work calls them. An access out of bounds faults.
  Matrix member(int64_t batch) const;
  std::byte* host() const;
  /// Column after column, with no gaps. Number is float, double, Complex or int64_t.
  template <class Number>
  void read_into(Number* values) const;
  template <class Number>
  std::vector<Number> read() const {
    host();
    std::vector<Number> values(size());
    read_into(values.data());
    return values;
  }
  template <class Number>
  void write(const Number* values) const;
};

/// An alpha or a beta: read at once from the host, or when the work runs from the device.
class Scalar {
 public:
  explicit Scalar(double value = 0) : value_(value) {}
  Scalar(const void* pointer, Type type, bool is_on_device);

  Complex complex() const { return place_.is_empty() ? value_ : place_.read<Complex>()[0]; }
  double value() const { return complex().real(); }
  bool is_known_zero() const { return place_.is_empty() && value_ == 0.0; }
  bool is_known_nonzero() const { return place_.is_empty() && value_ != 0.0; }
  const Matrix& place() const { return place_; }

 private:
  Complex value_;
  Matrix place_;
};

/// Number is float, double or Complex.
template <class Number>
Number as(const Scalar& scalar) {
  if constexpr (std::is_same_v<Number, Complex>) {
    return scalar.complex();
  } else {
    return static_cast<Number>(scalar.value());
  }
}

/// A rough one comes from a model that no card's times have been held against.
enum class Estimate { Fitted, Rough, None };

/// What one call of a library does. `check` is told what it reads and writes.
struct LibraryWork {
  std::vector<Matrix> reads;
  std::vector<Matrix> writes;
  int64_t batch = 1;
  std::string shape;  ///< By default, that of the first matrix.
  /// By default, one pass over what it reads and writes, which is rough.
  std::vector<analysis::LibraryStep> steps;
  Estimate estimate = Estimate::Fitted;
  bool computes = true;  ///< False if it only copies, so that what it reads may be undefined.
  std::string name;      ///< By default, the function's.
};

void enqueue_library_work(Stream& stream, const LibraryWork& work, std::function<void()> perform);

}  // namespace warpglass::api
