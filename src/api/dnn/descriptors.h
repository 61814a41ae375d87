#pragma once

#include "api/blas/tensor.h"
#include "api/entry/handles.h"

// What the parts of the stand-in for cuDNN share. A descriptor of a tensor or a filter is a Tensor
// with no address.

namespace warpglass::api::dnn {

using Unused = const void*;

struct Handle {
  const void* stream_handle = nullptr;
};

inline Stream& stream_in(Handle* handle) { return stream_of(object_of(handle).stream_handle); }

/// For a cudnnDataType_t.
Type type_from(int data_type);

/// The type in which scaling factors and statistics go with data of this type.
inline Type wide_type(Type type) { return type == CUDA_R_64F ? type : CUDA_R_32F; }

/// An alpha or a beta.
inline double factor_at(const void* pointer, Type data) {
  return Scalar(pointer, wide_type(data), false).value();
}

/// Refuses if the descriptor is not set or the address is null.
Tensor tensor_at(const Tensor* descriptor, Address address);

/// A result, and how it is blended with what is there.
struct Output {
  Tensor tensor;
  double alpha = 1;
  double beta = 0;

  Output(Tensor tensor, double alpha, double beta)
      : tensor(std::move(tensor)), alpha(alpha), beta(beta) {}
  Output(const Tensor& tensor, const void* alpha, const void* beta)
      : Output(tensor, factor_at(alpha, tensor.type), factor_at(beta, tensor.type)) {}

  Tensor if_read() const { return beta != 0 ? tensor : Tensor(); }
  template <class Number>
  void write(std::vector<Number> values) const {
    tensor.write(std::move(values), alpha, beta);
  }
};

/// With its axes of size 1 repeated to these sizes. Refuses if another axis differs.
Tensor broadcast(Tensor tensor, const std::vector<int64_t>& sizes);

bool is_channels_last(const Tensor& tensor);

}  // namespace warpglass::api::dnn
