// Batch normalisation. Each element of the parameters' tensor stands for a channel.

#include <cmath>

#include "api/dnn/descriptors.h"
#include "api/entry/binding.h"

namespace warpglass::api::dnn {
namespace {

using Phase = analysis::BatchNormalisation::Phase;
using Values = std::vector<double>;

constexpr int kPerActivation = 0;

struct Channels {
  int64_t count;
  int64_t plane;  ///< The elements of a channel that follow one another.
  double members;

  Channels(int mode, const Tensor& x, const Tensor* parameters) {
    require(mode >= 0 && mode <= 2 && x.sizes.size() >= 4);
    plane = mode == kPerActivation ? 1 : x.size(2);
    count = x.size(1) / plane;
    members = static_cast<double>(x.sizes[0] * plane);
    require(object_of(parameters).size() == count && parameters->type == wide_type(x.type));
  }

  /// Calls `visit(element, channel)`.
  void for_each(size_t elements, auto visit) const {
    for (size_t i = 0, run = 0; i < elements; ++run) {
      for (const size_t end = i + plane, channel = run % count; i < end; ++i) visit(i, channel);
    }
  }

  /// Each one's mean and variance.
  std::pair<Values, Values> moments(const Values& x) const {
    Values means(count);
    Values variances(count);
    for_each(x.size(), [&](size_t i, size_t c) { means[c] += x[i]; });
    for (double& mean : means) mean /= members;
    for_each(x.size(),
             [&](size_t i, size_t c) { variances[c] += (x[i] - means[c]) * (x[i] - means[c]); });
    for (double& variance : variances) variance /= members;
    return {means, variances};
  }

  void normalise(Values& x, const Values& means, const Values& inverses, const Tensor& scale,
                 const Tensor& bias) const {
    const Values scales = scale.read<double>();
    const Values biases = bias.read<double>();
    for_each(x.size(), [&](size_t i, size_t c) {
      x[i] = (x[i] - means[c]) * inverses[c] * scales[c] + biases[c];
    });
  }
};

Values inverse_deviations(Values variances, double epsilon) {
  for (double& variance : variances) variance = 1 / std::sqrt(variance + epsilon);
  return variances;
}

LibraryWork work_of(Phase phase, const Channels& channels, const std::vector<Tensor>& reads,
                    const std::vector<Tensor>& writes) {
  const Tensor& x = reads.front();
  require(x.sizes == writes.front().sizes);
  LibraryWork work = work_on(reads, writes);
  work.steps = {analysis::BatchNormalisation{
      phase, static_cast<double>(channels.count), static_cast<double>(x.size()),
      static_cast<double>(bytes_of(x.type)), is_channels_last(x)}};
  return work;
}

void infer(Handle* handle, int mode, const void* alpha, const void* beta, Tensor* x_layout,
           Address x_at, Tensor* y_layout, Address y_at, Tensor* parameters, Address scale_at,
           Address bias_at, Address mean_at, Address variance_at, double epsilon) {
  const Tensor x = tensor_at(x_layout, x_at);
  const Output y(tensor_at(y_layout, y_at), alpha, beta);
  const Channels channels(mode, x, parameters);
  const Tensor scale = tensor_at(parameters, scale_at);
  const Tensor bias = tensor_at(parameters, bias_at);
  const Tensor mean = tensor_at(parameters, mean_at);
  const Tensor variance = tensor_at(parameters, variance_at);
  require(epsilon >= 0);
  enqueue_library_work(stream_in(handle),
                       work_of(Phase::Inference, channels,
                               {x, scale, bias, mean, variance, y.if_read()}, {y.tensor}),
                       [=] {
                         Values values = x.read<double>();
                         channels.normalise(values, mean.read<double>(),
                                            inverse_deviations(variance.read<double>(), epsilon),
                                            scale, bias);
                         y.write(std::move(values));
                       });
}

void train(Handle* handle, int mode, const void* alpha, const void* beta, Tensor* x_layout,
           Address x_at, Tensor* y_layout, Address y_at, Tensor* parameters, Address scale_at,
           Address bias_at, double momentum, Address mean_at, Address variance_at, double epsilon,
           Address saved_mean_at, Address saved_inverse_at) {
  const Tensor x = tensor_at(x_layout, x_at);
  const Output y(tensor_at(y_layout, y_at), alpha, beta);
  const Channels channels(mode, x, parameters);
  const Tensor scale = tensor_at(parameters, scale_at);
  const Tensor bias = tensor_at(parameters, bias_at);
  require(epsilon >= 0 && (mean_at == 0) == (variance_at == 0) &&
          (saved_mean_at == 0) == (saved_inverse_at == 0));
  // The running variance is the unbiased one.
  const Output mean(parameters->at(mean_at), momentum, 1 - momentum);
  const Output variance(parameters->at(variance_at),
                        momentum * channels.members / std::max(channels.members - 1, 1.0),
                        1 - momentum);
  const Tensor saved_mean = parameters->at(saved_mean_at);
  const Tensor saved_inverse = parameters->at(saved_inverse_at);
  const LibraryWork work = work_of(
      Phase::Training, channels, {x, scale, bias, mean.if_read(), variance.if_read(), y.if_read()},
      {y.tensor, mean.tensor, variance.tensor, saved_mean, saved_inverse});
  enqueue_library_work(stream_in(handle), work, [=] {
    Values values = x.read<double>();
    const auto [means, variances] = channels.moments(values);
    const Values inverses = inverse_deviations(variances, epsilon);
    channels.normalise(values, means, inverses, scale, bias);
    y.write(std::move(values));
    mean.write(means);
    variance.write(variances);
    saved_mean.write(means);
    saved_inverse.write(inverses);
  });
}

void differentiate(Handle* handle, int mode, const void* alpha, const void* beta,
                   const void* parameter_alpha, const void* parameter_beta, Tensor* x_layout,
                   Address x_at, Tensor* dy_layout, Address dy_at, Tensor* dx_layout, Address dx_at,
                   Tensor* parameters, Address scale_at, Address d_scale_at, Address d_bias_at,
                   double epsilon, Address mean_at, Address inverse_at) {
  const Tensor x = tensor_at(x_layout, x_at);
  const Tensor dy = tensor_at(dy_layout, dy_at);
  const Output dx(tensor_at(dx_layout, dx_at), alpha, beta);
  const Channels channels(mode, x, parameters);
  const Tensor scale = tensor_at(parameters, scale_at);
  const Output d_scale(tensor_at(parameters, d_scale_at), parameter_alpha, parameter_beta);
  const Output d_bias(tensor_at(parameters, d_bias_at), parameter_alpha, parameter_beta);
  require(dy.sizes == x.sizes && (mean_at == 0) == (inverse_at == 0));
  const Tensor mean = parameters->at(mean_at);
  const Tensor inverse = parameters->at(inverse_at);
  const LibraryWork work =
      work_of(Phase::Gradient, channels,
              {x, dy, scale, mean, inverse, dx.if_read(), d_scale.if_read(), d_bias.if_read()},
              {dx.tensor, d_scale.tensor, d_bias.tensor});
  enqueue_library_work(stream_in(handle), work, [=] {
    Values values = x.read<double>();
    const Values slopes = dy.read<double>();
    const Values scales = scale.read<double>();
    Values means = mean.read<double>();
    Values inverses = inverse.read<double>();
    if (means.empty()) {
      std::tie(means, inverses) = channels.moments(values);
      inverses = inverse_deviations(inverses, epsilon);
    }
    Values by_scale(channels.count);
    Values by_bias(channels.count);
    channels.for_each(values.size(), [&](size_t i, size_t c) {
      values[i] = (values[i] - means[c]) * inverses[c];
      by_scale[c] += slopes[i] * values[i];
      by_bias[c] += slopes[i];
    });
    channels.for_each(values.size(), [&](size_t i, size_t c) {
      values[i] = scales[c] * inverses[c] *
                  (slopes[i] - (by_bias[c] + values[i] * by_scale[c]) / channels.members);
    });
    dx.write(std::move(values));
    d_scale.write(by_scale);
    d_bias.write(by_bias);
  });
}

void require_plain(int operations) {
  if (operations != 0) fail_lacking("an activation after the normalisation");
}

void train_ex(Handle* handle, int mode, int operations, const void* alpha, const void* beta,
              Tensor* x_layout, Address x, Unused, Unused, Tensor* y_layout, Address y,
              Tensor* parameters, Address scale, Address bias, double momentum, Address mean,
              Address variance, double epsilon, Address saved_mean, Address saved_inverse) {
  require_plain(operations);
  train(handle, mode, alpha, beta, x_layout, x, y_layout, y, parameters, scale, bias, momentum,
        mean, variance, epsilon, saved_mean, saved_inverse);
}

void differentiate_ex(Handle* handle, int mode, int operations, const void* alpha, const void* beta,
                      const void* parameter_alpha, const void* parameter_beta, Tensor* x_layout,
                      Address x, Unused, Unused, Tensor* dy_layout, Address dy, Unused, Unused,
                      Tensor* dx_layout, Address dx, Tensor* parameters, Address scale, Unused,
                      Address d_scale, Address d_bias, double epsilon, Address mean,
                      Address inverse) {
  require_plain(operations);
  differentiate(handle, mode, alpha, beta, parameter_alpha, parameter_beta, x_layout, x, dy_layout,
                dy, dx_layout, dx, parameters, scale, d_scale, d_bias, epsilon, mean, inverse);
}

void derive_layout(Tensor* parameters, Tensor* x, int mode) {
  std::vector<int64_t> sizes = object_of(x).sizes;
  require(sizes.size() >= 4);
  sizes[0] = 1;
  if (mode != kPerActivation) std::fill(sizes.begin() + 2, sizes.end(), 1);
  object_of(parameters) = Tensor::packed(0, wide_type(x->type), sizes);
}

const Bindings kBindings{
    bind<derive_layout, Needs::Nothing>("cudnnDeriveBNTensorDescriptor"),
    bind<infer>("cudnnBatchNormalizationForwardInference"),
    bind<train>("cudnnBatchNormalizationForwardTraining"),
    bind<train_ex>("cudnnBatchNormalizationForwardTrainingEx"),
    bind<differentiate>("cudnnBatchNormalizationBackward"),
    bind<differentiate_ex>("cudnnBatchNormalizationBackwardEx"),
    bind<answer<5, size_t{0}>>("cudnnGetBatchNormalizationTrainingExReserveSpaceSize"),
    bind<answer<8, size_t{0}>>("cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize"),
    bind<answer<10, size_t{0}>>("cudnnGetBatchNormalizationBackwardExWorkspaceSize"),
};

}  // namespace
}  // namespace warpglass::api::dnn
