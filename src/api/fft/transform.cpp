#include "api/fft/transform.h"

#include <bit>
#include <functional>
#include <kissfft/kissfft.hh>
#include <numbers>

namespace warpglass::api::fft {
namespace {

using Complex = std::complex<double>;
using Line = std::vector<Complex>;
using Transform = std::function<Line(Line)>;

Transform by_factors(size_t length, bool is_inverse) {
  return [plan = kissfft<double>(length, is_inverse)](const Line& line) {
    Line result(line.size());
    plan.transform(line.data(), result.data());
    return result;
  };
}

/// Bluestein's way, as a convolution. KISS FFT takes quadratic time in each prime factor.
Transform by_chirp(size_t length, bool is_inverse) {
  const size_t padded = std::bit_ceil(2 * length);
  Line chirp(length);
  Line filter(padded);
  for (size_t i = 0; i < length; ++i) {
    const double turns = static_cast<double>(i * i % (2 * length)) / static_cast<double>(length);
    chirp[i] = std::polar(1.0, (is_inverse ? turns : -turns) * std::numbers::pi);
    filter[i] = filter[(padded - i) % padded] = std::conj(chirp[i]) / static_cast<double>(padded);
  }
  const Transform forward = by_factors(padded, false);
  return [=, spectrum = forward(filter), backward = by_factors(padded, true)](Line line) {
    for (size_t i = 0; i < length; ++i) line[i] *= chirp[i];
    line.resize(padded);
    line = forward(std::move(line));
    for (size_t i = 0; i < padded; ++i) line[i] *= spectrum[i];
    line = backward(std::move(line));
    line.resize(length);
    for (size_t i = 0; i < length; ++i) line[i] *= chirp[i];
    return line;
  };
}

bool has_large_factor(int64_t length) {
  constexpr int kLargestCheapFactor = 61;
  for (int factor = 2; factor <= kLargestCheapFactor; ++factor) {
    while (length % factor == 0) length /= factor;
  }
  return length > 1;
}

}  // namespace

void transform_lines(Line& values, int64_t length, int64_t step, bool is_inverse) {
  if (length == 1) return;
  const Transform transform =
      (has_large_factor(length) ? by_chirp : by_factors)(length, is_inverse);
  Line line(length);
  for (size_t block = 0; block < values.size(); block += length * step) {
    for (size_t start = block; start < block + step; ++start) {
      for (int64_t i = 0; i < length; ++i) line[i] = values[start + i * step];
      line = transform(std::move(line));
      for (int64_t i = 0; i < length; ++i) values[start + i * step] = line[i];
    }
  }
}

}  // namespace warpglass::api::fft
