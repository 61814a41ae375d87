#pragma once

#include <complex>
#include <cstdint>
#include <vector>

namespace warpglass::api::fft {

/// Transforms, in place and without scaling, each line of `length` values that are `step` apart.
void transform_lines(std::vector<std::complex<double>>& values, int64_t length, int64_t step,
                     bool is_inverse);

}  // namespace warpglass::api::fft
