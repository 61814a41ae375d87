#include "api/dnn/descriptors.h"

#include <algorithm>
#include <cstring>

#include "api/entry/binding.h"

namespace warpglass::api::dnn {
namespace {

constexpr int kMostAxes = 8;
constexpr int kChannelsLast = 1;
constexpr int kMajor = 9;
constexpr int kMinor = 19;

constexpr std::array<std::pair<int, Type>, 6> kTypes{{{0, CUDA_R_32F},
                                                      {1, CUDA_R_64F},
                                                      {2, CUDA_R_16F},
                                                      {4, CUDA_R_32I},
                                                      {9, CUDA_R_16BF},
                                                      {10, CUDA_R_64I}}};

void set_strided(Tensor* descriptor, int data_type, int axes, const int* sizes, const int* steps) {
  require(axes >= 1);
  allow(axes <= kMostAxes);
  require(*std::min_element(&at(sizes), sizes + axes) > 0 &&
          *std::min_element(&at(steps), steps + axes) > 0);
  object_of(descriptor) = {0, type_from(data_type), {sizes, sizes + axes}, {steps, steps + axes}};
}

void set_packed(Tensor* descriptor, int format, int data_type, int axes, const int* sizes) {
  set_strided(descriptor, data_type, axes, sizes, sizes);
  if (format != 0 && format != kChannelsLast) fail_lacking("vectors of channels");
  Tensor& tensor = *descriptor = Tensor::packed(0, descriptor->type, descriptor->sizes);
  if (format != kChannelsLast || axes < 3) return;
  tensor.steps[1] = 1;
  for (int axis = 2; axis < axes; ++axis) tensor.steps[axis] *= sizes[1];
}

void set_filter(Tensor* descriptor, int data_type, int format, int axes, const int* sizes) {
  set_packed(descriptor, format, data_type, axes, sizes);
}

void set_4d(Tensor* descriptor, int format, int data_type, int n, int c, int h, int w) {
  set_packed(descriptor, format, data_type, 4, std::array{n, c, h, w}.data());
}

void set_4d_strided(Tensor* descriptor, int data_type, int n, int c, int h, int w, int n_step,
                    int c_step, int h_step, int w_step) {
  set_strided(descriptor, data_type, 4, std::array{n, c, h, w}.data(),
              std::array{n_step, c_step, h_step, w_step}.data());
}

void set_4d_filter(Tensor* descriptor, int data_type, int format, int k, int c, int h, int w) {
  set_4d(descriptor, format, data_type, k, c, h, w);
}

void get_strided(Tensor* descriptor, int wanted, int* data_type, int* axes, int* sizes,
                 int* steps) {
  const Tensor& tensor = object_of(descriptor);
  at(data_type) = std::ranges::find(kTypes, tensor.type, &std::pair<int, Type>::second)->first;
  at(axes) = static_cast<int>(tensor.sizes.size());
  std::copy_n(tensor.sizes.begin(), std::min(wanted, *axes), sizes);
  if (steps != nullptr) std::copy_n(tensor.steps.begin(), std::min(wanted, *axes), steps);
}

void get_filter(Tensor* descriptor, int wanted, int* data_type, int* format, int* axes,
                int* sizes) {
  get_strided(descriptor, wanted, data_type, axes, sizes, nullptr);
  at(format) = is_channels_last(*descriptor) ? kChannelsLast : 0;
}

void add_tensor(Handle* handle, const void* alpha, Tensor* from, Address x, const void* beta,
                Tensor* to, Address y) {
  const Output output(tensor_at(to, y), alpha, beta);
  const Tensor input = broadcast(tensor_at(from, x), to->sizes);
  enqueue_library_work(stream_in(handle), work_on({input, output.if_read()}, {output.tensor}),
                       [=] { output.write(input.read<double>()); });
}

size_t version() { return kMajor * 10'000 + kMinor * 100; }
size_t runtime_version() { return kApiVersion; }

/// Warpglass prints its own reasons.
void last_error(char* message, size_t room) {
  if (room > 0) *message = '\0';
}

const char* words_of(int status) {
  switch (status) {
    case 0: return "CUDNN_STATUS_SUCCESS";
    case 1001: return "CUDNN_STATUS_NOT_INITIALIZED";
    case 2000: return "CUDNN_STATUS_BAD_PARAM";
    case 3000: return "CUDNN_STATUS_NOT_SUPPORTED";
    case 4003: return "CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED";
    case 5000: return "CUDNN_STATUS_EXECUTION_FAILED";
    default: return "CUDNN_UNKNOWN_STATUS";
  }
}

const Bindings kBindings{
    bind<create_object<Handle>>("cudnnCreate"),
    bind<destroy_object<Handle>, Needs::Nothing>("cudnnDestroy"),
    bind<set_stream_of<Handle>>("cudnnSetStream"),
    bind<get_stream_of<Handle>>("cudnnGetStream"),
    bind<get_version_part<kMajor, kMinor, 0>, Needs::Nothing>("cudnnGetProperty"),
    bind<answer<0>, Needs::Nothing>("cudnn{Graph,Ops,Cnn,Adv}VersionCheck"),
    bind_unguarded(version, "cudnnGetVersion"),
    bind_unguarded(runtime_version, "cudnnGetCudartVersion"),
    bind_unguarded(words_of, "cudnnGetErrorString"),
    bind_unguarded(last_error, "cudnnGetLastErrorString"),
    bind<create_object<Tensor>, Needs::Nothing>("cudnnCreate{Tensor,Filter}Descriptor"),
    bind<destroy_object<Tensor>, Needs::Nothing>("cudnnDestroy{Tensor,Filter}Descriptor"),
    bind<set_strided, Needs::Nothing>("cudnnSetTensorNdDescriptor"),
    bind<set_packed, Needs::Nothing>("cudnnSetTensorNdDescriptorEx"),
    bind<set_4d, Needs::Nothing>("cudnnSetTensor4dDescriptor"),
    bind<set_4d_strided, Needs::Nothing>("cudnnSetTensor4dDescriptorEx"),
    bind<set_filter, Needs::Nothing>("cudnnSetFilterNdDescriptor"),
    bind<set_4d_filter, Needs::Nothing>("cudnnSetFilter4dDescriptor"),
    bind<get_strided, Needs::Nothing>("cudnnGetTensorNdDescriptor"),
    bind<get_filter, Needs::Nothing>("cudnnGetFilterNdDescriptor"),
    bind<add_tensor>("cudnnAddTensor", "cudnnTransformTensor"),
};

}  // namespace

Type type_from(int data_type) {
  const auto* found = std::ranges::find(kTypes, data_type, &std::pair<int, Type>::first);
  if (found == kTypes.end()) fail_lacking("data of 8 bits or fewer");
  return found->second;
}

Tensor tensor_at(const Tensor* descriptor, Address address) {
  require(!object_of(descriptor).sizes.empty() && address != 0);
  return descriptor->at(address);
}

Tensor broadcast(Tensor tensor, const std::vector<int64_t>& sizes) {
  require(tensor.sizes.size() == sizes.size());
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (tensor.sizes[axis] == sizes[axis]) continue;
    require(tensor.sizes[axis] == 1);
    tensor.steps[axis] = 0;
  }
  tensor.sizes = sizes;
  return tensor;
}

bool is_channels_last(const Tensor& tensor) {
  return tensor.sizes.size() > 2 && tensor.steps[1] == 1 &&
         (tensor.sizes[1] > 1 || tensor.size(2) > 1);
}

}  // namespace warpglass::api::dnn
