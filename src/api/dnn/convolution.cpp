// Each convolution is a matrix product with the patches of its image.

#include "api/dnn/convolution.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/blas/host_blas.h"
#include "api/blas/product.h"

namespace warpglass::api::dnn {
namespace {

constexpr int64_t kPadding = -1;
constexpr int64_t kMostPatchElements = 1 << 20;

/// For each tap of the filter and then each of some output pixels: the input pixel under it.
std::vector<int64_t> sources_of(const Convolution& convolution, int64_t first_pixel,
                                int64_t pixels) {
  const auto& [direction, window, x, w, y, allows_tf32] = convolution;
  std::vector<int64_t> sources;
  for (int64_t tap = 0; tap < w.size(2); ++tap) {
    for (int64_t pixel = first_pixel; pixel < first_pixel + pixels; ++pixel) {
      int64_t taps_left = window.is_flipped ? w.size(2) - 1 - tap : tap;
      int64_t pixels_left = pixel;
      int64_t source = 0;
      for (int64_t axis = std::ssize(window.strides) - 1, step = 1; axis >= 0 && source != kPadding;
           --axis) {
        const int64_t place = pixels_left % y.sizes[axis + 2] * window.strides[axis] -
                              window.padding_before[axis] +
                              taps_left % w.sizes[axis + 2] * window.dilations[axis];
        source = place >= 0 && place < x.sizes[axis + 2] ? source + place * step : kPadding;
        pixels_left /= y.sizes[axis + 2];
        taps_left /= w.sizes[axis + 2];
        step *= x.sizes[axis + 2];
      }
      sources.push_back(source);
    }
  }
  return sources;
}

template <class Number>
void gather(const Number* image, int64_t plane, const std::vector<int64_t>& sources,
            std::vector<Number>& patches) {
  for (Number* next = patches.data(); next != patches.data() + patches.size(); image += plane) {
    for (const int64_t source : sources) *next++ = source != kPadding ? image[source] : 0;
  }
}

template <class Number>
void scatter(Number* image, int64_t plane, const std::vector<int64_t>& sources,
             const std::vector<Number>& patches) {
  for (const Number* next = patches.data(); next != patches.data() + patches.size();
       image += plane) {
    for (const int64_t source : sources) {
      if (source != kPadding) image[source] += *next;
      ++next;
    }
  }
}

analysis::Convolution step_of(const Convolution& convolution) {
  const auto& [direction, window, x, w, y, allows_tf32] = convolution;
  const int64_t groups = x.sizes[1] / w.sizes[1];
  const auto number = [](int64_t count) { return static_cast<double>(count); };
  analysis::Convolution step{.direction = direction,
                             .precision = precision_of(x.type),
                             .images = number(x.sizes[0]),
                             .groups = number(groups),
                             .inputs = number(w.sizes[1]),
                             .outputs = number(w.sizes[0] / groups),
                             .input_pixels = number(x.size(2)),
                             .output_pixels = number(y.size(2)),
                             .window = number(w.size(2)),
                             .is_channels_last = is_channels_last(x)};
  if (allows_tf32 && x.type == CUDA_R_32F && has_tf32())
    step.precision = analysis::precision_of_floats(step);
  return step;
}

}  // namespace

std::vector<int64_t> Window::output_sizes(const Tensor& x, const Tensor& w) const {
  const size_t axes = strides.size();
  require(axes > 0 && x.sizes.size() == axes + 2 && w.sizes.size() == axes + 2 &&
          dilations.size() == axes && padding_before.size() == axes &&
          padding_after.size() == axes);
  allow(x.sizes[1] % w.sizes[1] == 0 && w.sizes[0] % (x.sizes[1] / w.sizes[1]) == 0);
  std::vector<int64_t> sizes{x.sizes[0], w.sizes[0]};
  for (size_t axis = 0; axis < axes; ++axis) {
    const int64_t room = x.sizes[axis + 2] + padding_before[axis] + padding_after[axis] -
                         ((w.sizes[axis + 2] - 1) * dilations[axis] + 1);
    require(strides[axis] > 0 && dilations[axis] > 0);
    allow(room >= 0);
    sizes.push_back(room / strides[axis] + 1);
  }
  return sizes;
}

void Convolution::check() const { allow(window.output_sizes(x, w) == y.sizes); }

std::vector<Tensor> Convolution::operands() const {
  return {direction == Direction::DataGradient ? y : x,
          direction == Direction::FilterGradient ? y : w};
}

bool Convolution::uses_tf32() const {
  return step_of(*this).precision == analysis::Precision::Tf32;
}

void Convolution::describe(LibraryWork& work) const {
  work.steps = {step_of(*this)};
  work.shape = fmt::format("{} x={} w={}{}", uses_tf32() ? "tf32" : name_of_type(x.type), x.shape(),
                           w.shape(),
                           std::ranges::max(window.strides) > 1
                               ? fmt::format(" stride={}", fmt::join(window.strides, "x"))
                               : "");
}

template <class Number>
std::vector<Number> Convolution::compute() const {
  const auto load = [&](const Tensor& tensor) {
    std::vector<Number> values =
        &tensor == &result() ? std::vector<Number>(tensor.size()) : tensor.read<Number>();
    if constexpr (std::is_same_v<Number, float>) {
      if (uses_tf32() && &tensor != &result()) round_to_tf32(values, Ties::Away);
    }
    return values;
  };
  std::vector<Number> images = load(x);
  std::vector<Number> filters = load(w);
  std::vector<Number> outputs = load(y);
  const int64_t groups = x.sizes[1] / w.sizes[1];
  const int64_t width = w.sizes[0] / groups;
  const int64_t depth = w.size(1);
  const int64_t plane = y.size(2);
  const int64_t chunk = std::max<int64_t>(kMostPatchElements / depth, 1);
  for (int64_t first = 0; first < plane; first += chunk) {
    const int64_t pixels = std::min(chunk, plane - first);
    const std::vector<int64_t> sources = sources_of(*this, first, pixels);
    std::vector<Number> patches(pixels * depth);
    for (int64_t part = 0; part < x.sizes[0] * groups; ++part) {
      Number* image = &images[part * w.sizes[1] * x.size(2)];
      Number* filter = &filters[part % groups * width * depth];
      Number* output = &outputs[part * width * plane + first];
      if (direction == Direction::DataGradient) {
        std::ranges::fill(patches, 0);
        multiply_add<Number>(pixels, depth, width, 1, {output, plane}, {filter, depth, true},
                             patches.data(), pixels);
        scatter(image, x.size(2), sources, patches);
        continue;
      }
      gather(image, x.size(2), sources, patches);
      if (direction == Direction::Forward) {
        multiply_add<Number>(pixels, width, depth, 1, {patches.data(), pixels}, {filter, depth},
                             output, plane);
      } else {
        multiply_add<Number>(depth, width, pixels, 1, {patches.data(), pixels, true},
                             {output, plane}, filter, depth);
      }
    }
  }
  return std::move(direction == Direction::Forward        ? outputs
                   : direction == Direction::DataGradient ? images
                                                          : filters);
}

template std::vector<float> Convolution::compute() const;
template std::vector<double> Convolution::compute() const;

}  // namespace warpglass::api::dnn
