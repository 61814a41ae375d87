// cuDNN's older functions for convolutions. Every algorithm gives the same answer here.

#include <algorithm>
#include <numeric>

#include "api/dnn/convolution.h"
#include "api/entry/binding.h"

namespace warpglass::api::dnn {
namespace {

using Direction = Convolution::Direction;

constexpr int kFmaMath = 3;

struct Settings {
  Window window;
  int groups = 1;
  int math = 0;
};

struct Performance {
  int algorithm;
  int status;
  float milliseconds;
  size_t memory;
  int is_deterministic;
  int math;
  std::array<int, 3> reserved;
};

void set(Settings* settings, int axes, const int* padding, const int* strides, const int* dilations,
         unsigned mode) {
  require(axes > 0 && mode <= 1 && padding != nullptr && strides != nullptr &&
          dilations != nullptr);
  for (int axis = 0; axis < axes; ++axis)
    require(padding[axis] >= 0 && strides[axis] > 0 && dilations[axis] > 0);
  object_of(settings).window = {{padding, padding + axes},
                                {padding, padding + axes},
                                {strides, strides + axes},
                                {dilations, dilations + axes},
                                mode == 0};
}

void set_2d(Settings* settings, int pad_y, int pad_x, int stride_y, int stride_x, int dilation_y,
            int dilation_x, unsigned mode) {
  set(settings, 2, std::array{pad_y, pad_x}.data(), std::array{stride_y, stride_x}.data(),
      std::array{dilation_y, dilation_x}.data(), mode);
}

void set_groups(Settings* settings, int groups) {
  require(groups > 0);
  object_of(settings).groups = groups;
}

void set_math(Settings* settings, int math) {
  require(math >= 0 && math <= kFmaMath);
  object_of(settings).math = math;
}

void get_output_sizes(Settings* settings, Tensor* x, Tensor* w, int axes, int* sizes) {
  const std::vector<int64_t> found =
      object_of(settings).window.output_sizes(object_of(x), object_of(w));
  require(x->sizes[1] == w->sizes[1] * settings->groups && axes == std::ssize(found));
  std::ranges::copy(found, &at(sizes));
}

void get_output_sizes_2d(Settings* settings, Tensor* x, Tensor* w, int* n, int* c, int* h,
                         int* width) {
  std::array<int, 4> sizes{};
  get_output_sizes(settings, x, w, sizes.size(), sizes.data());
  std::tie(at(n), at(c), at(h), at(width)) = std::tuple_cat(sizes);
}

void suggest(Unused, Unused, Unused, Settings* settings, Unused, int wanted, int* found,
             Performance* results) {
  require(wanted > 0);
  at(results) = {.algorithm = 1, .is_deterministic = 1, .math = object_of(settings).math};
  at(found) = 1;
}

void find(Unused, Unused, Unused, Unused, Unused, Settings* settings, Unused, Unused, int wanted,
          int* found, Performance* results) {
  suggest(nullptr, nullptr, nullptr, settings, nullptr, wanted, found, results);
}

void convolve(Handle* handle, Direction direction, Settings* settings, const Tensor& x,
              const Tensor& w, const Tensor& y, const void* alpha, const void* beta) {
  const Convolution convolution{direction, object_of(settings).window, x, w,
                                y,         settings->math != kFmaMath};
  convolution.check();
  require(x.sizes[1] == w.sizes[1] * settings->groups && x.type == w.type && x.type == y.type);
  const Output output(convolution.result(), alpha, beta);
  LibraryWork work = work_on(convolution.operands(), {output.tensor});
  output.if_read().add_to(work.reads);
  convolution.describe(work);
  enqueue_library_work(stream_in(handle), work, [=] {
    x.type == CUDA_R_64F ? output.write(convolution.compute<double>())
                         : output.write(convolution.compute<float>());
  });
}

/// The three functions take their tensors in the same places, under other names.
template <Direction kDirection>
void run(Handle* handle, const void* alpha, Tensor* first, Address first_address, Tensor* second,
         Address second_address, Settings* settings, int /*algorithm*/, Unused, size_t,
         const void* beta, Tensor* third, Address third_address) {
  const Tensor a = tensor_at(first, first_address);
  const Tensor b = tensor_at(second, second_address);
  const Tensor result = tensor_at(third, third_address);
  switch (kDirection) {
    case Direction::Forward:
      return convolve(handle, kDirection, settings, a, b, result, alpha, beta);
    case Direction::DataGradient:
      return convolve(handle, kDirection, settings, result, a, b, alpha, beta);
    case Direction::FilterGradient:
      return convolve(handle, kDirection, settings, a, result, b, alpha, beta);
  }
}

void sum_bias_gradient(Handle* handle, const void* alpha, Tensor* from, Address dy,
                       const void* beta, Tensor* to, Address db) {
  const Tensor input = tensor_at(from, dy);
  const Output output(tensor_at(to, db), alpha, beta);
  require(input.sizes.size() > 2 && output.tensor.size() == input.sizes[1]);
  enqueue_library_work(stream_in(handle), work_on({input, output.if_read()}, {output.tensor}), [=] {
    std::vector<double> sums(input.sizes[1]);
    for (size_t i = 0, plane = input.size(2); const double value : input.read<double>())
      sums[i++ / plane % sums.size()] += value;
    output.write(sums);
  });
}

const Bindings kBindings{
    bind<create_object<Settings>, Needs::Nothing>("cudnnCreateConvolutionDescriptor"),
    bind<destroy_object<Settings>, Needs::Nothing>("cudnnDestroyConvolutionDescriptor"),
    bind<set, Needs::Nothing>("cudnnSetConvolutionNdDescriptor"),
    bind<set_2d, Needs::Nothing>("cudnnSetConvolution2dDescriptor"),
    bind<set_groups, Needs::Nothing>("cudnnSetConvolutionGroupCount"),
    bind<set_math, Needs::Nothing>("cudnnSetConvolutionMathType"),
    bind<get_output_sizes, Needs::Nothing>("cudnnGetConvolutionNdForwardOutputDim"),
    bind<get_output_sizes_2d, Needs::Nothing>("cudnnGetConvolution2dForwardOutputDim"),
    bind<suggest>("cudnnGetConvolution{Forward,BackwardData,BackwardFilter}Algorithm_v7",
                  "cudnnFindConvolution{Forward,BackwardData,BackwardFilter}Algorithm"),
    bind<find>("cudnnFindConvolution{Forward,BackwardData,BackwardFilter}AlgorithmEx"),
    bind<answer<6, size_t{0}>>(
        "cudnnGetConvolution{Forward,BackwardData,BackwardFilter}WorkspaceSize"),
    bind<run<Direction::Forward>>("cudnnConvolutionForward"),
    bind<run<Direction::DataGradient>>("cudnnConvolutionBackwardData"),
    bind<run<Direction::FilterGradient>>("cudnnConvolutionBackwardFilter"),
    bind<sum_bias_gradient>("cudnnConvolutionBackwardBias"),
};

}  // namespace
}  // namespace warpglass::api::dnn
