#pragma once

#include <cstdint>
#include <span>

// OpenBLAS, which is loaded on first use since it starts threads that most programs never need.

namespace warpglass::api {

/// Throws Unsupported if OpenBLAS is not installed.
void* openblas_function(const char* name);

/// A matrix on the host, column by column, or row by row if it is transposed.
template <class Number>
struct HostFactor {
  const Number* values;
  int64_t leading;
  bool is_transposed = false;
};

/// Adds alpha * a * b to the m by n `sums`. Number is float, double or std::complex<double>.
template <class Number>
void multiply_add(int64_t m, int64_t n, int64_t k, Number alpha, HostFactor<Number> a,
                  HostFactor<Number> b, Number* sums, int64_t sums_leading);

/// On an H100, cuBLAS rounds ties to even and cuDNN away from zero.
enum class Ties { ToEven, Away };

/// To ten bits of fraction.
void round_to_tf32(std::span<float> values, Ties ties);

/// Whether the GPU has TF32 and NVIDIA_TF32_OVERRIDE does not forbid it.
bool has_tf32();

}  // namespace warpglass::api
