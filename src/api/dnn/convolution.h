#pragma once

#include "api/dnn/descriptors.h"

namespace warpglass::api::dnn {

/// How a filter moves over an image. Each vector has an element for each spatial axis.
struct Window {
  std::vector<int64_t> padding_before;
  std::vector<int64_t> padding_after;
  std::vector<int64_t> strides;
  std::vector<int64_t> dilations;
  bool is_flipped = false;  ///< A true convolution, and not a correlation.

  /// Refuses if these do not go together.
  std::vector<int64_t> output_sizes(const Tensor& x, const Tensor& w) const;
};

/// y = x convolved with w, or the gradient of x or of w from that of y. The groups of channels
/// follow from the sizes.
struct Convolution {
  using Direction = analysis::Convolution::Direction;

  Direction direction;
  Window window;
  Tensor x;
  Tensor w;
  Tensor y;
  bool allows_tf32 = false;

  void check() const;
  const Tensor& result() const {
    return direction == Direction::Forward ? y : direction == Direction::DataGradient ? x : w;
  }
  std::vector<Tensor> operands() const;
  bool uses_tf32() const;
  /// Gives it its shape and its step.
  void describe(LibraryWork& work) const;
  /// The result's elements in order. Number is float or double.
  template <class Number>
  std::vector<Number> compute() const;
};

}  // namespace warpglass::api::dnn
