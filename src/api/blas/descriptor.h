#pragma once

#include <cublasLt.h>

#include <cstring>
#include <map>

#include "api/cuda/registry.h"

namespace warpglass::api {

/// One of cuBLASLt's descriptors: a fixed set of attributes, each of a fixed size.
struct Descriptor {
  struct Attribute {
    size_t bytes;
    uint64_t bits = 0;
  };

  std::map<int, Attribute> attributes;

  template <class Value = int>
  Value get(int attribute) const {
    const auto found = attributes.find(attribute);
    require(found != attributes.end() && found->second.bytes == sizeof(Value));
    Value value{};
    std::memcpy(&value, &found->second.bits, sizeof value);
    return value;
  }
};

using Descriptors = Registry<Descriptor, CUDA_ERROR_INVALID_VALUE>;

}  // namespace warpglass::api
