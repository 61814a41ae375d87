#pragma once

#include "api/blas/matrix.h"

namespace warpglass::api {

/// An array of any rank in device memory.
struct Tensor {
  Address address = 0;
  Type type = CUDA_R_32F;
  std::vector<int64_t> sizes;  ///< The outermost first; none if there is no tensor.
  std::vector<int64_t> steps;  ///< In elements.

  static Tensor packed(Address address, Type type, std::vector<int64_t> sizes);
  /// No tensor if the address is null.
  Tensor at(Address address) const;
  int64_t size(size_t first_axis = 0) const;
  /// Such as "16x3x224x224".
  std::string shape() const;

  /// Matrices that hold its elements in order, the last axis fastest.
  std::vector<Matrix> pieces() const;
  /// Adds as few matrices as cover it, in any order.
  void add_to(std::vector<Matrix>& matrices) const;

  template <class Number>
  std::vector<Number> read() const {
    const std::vector<Matrix> parts = pieces();
    for (const Matrix& part : parts) part.host();
    std::vector<Number> values(size());
    for (Number* next = values.data(); const Matrix& part : parts)
      part.read_into(std::exchange(next, next + part.size()));
    return values;
  }

  /// Stores alpha * values + beta * what it holds.
  template <class Number>
  void write(std::vector<Number> values, double alpha = 1, double beta = 0) const {
    if (alpha != 1) {
      for (Number& value : values) value *= alpha;
    }
    if (beta != 0) {
      const std::vector<Number> old = read<Number>();
      for (size_t i = 0; i < old.size(); ++i) values[i] += old[i] * static_cast<Number>(beta);
    }
    for (const Number* next = values.data(); const Matrix& part : pieces())
      part.write(std::exchange(next, next + part.size()));
  }
};

/// The work of a library that reads and writes these.
LibraryWork work_on(const std::vector<Tensor>& reads, const std::vector<Tensor>& writes);

}  // namespace warpglass::api
