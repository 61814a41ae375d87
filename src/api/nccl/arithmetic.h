#pragma once

#include <array>
#include <cstddef>
#include <span>

#include "api/nccl/signature.h"

// Each step rounds to the elements' type, as a step round NCCL's ring does.

namespace warpglass::api::nccl {

/// One element of any type.
using Scalar = std::array<std::byte, sizeof(uint64_t)>;

bool is_integer(Type type);
Scalar reciprocal(Type type, unsigned number);

void scale(Type type, std::span<std::byte> elements, const Scalar& factor);
/// An average and a scaled sum are sums here.
void combine(Type type, Reduction reduction, std::span<std::byte> results, const std::byte* others);
void divide(Type type, std::span<std::byte> elements, unsigned divisor);

}  // namespace warpglass::api::nccl
