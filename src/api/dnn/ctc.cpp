// The loss of connectionist temporal classification, by Graves's forward and backward sums.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "api/dnn/descriptors.h"
#include "api/entry/binding.h"

namespace warpglass::api::dnn {
namespace {

using Values = std::vector<double>;
using Integers = std::vector<int64_t>;

struct Settings {
  bool takes_softmax = false;
};

double log_sum(double a, double b) {
  return std::min(a, b) == -HUGE_VAL ? std::max(a, b)
                                     : std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

/// For each time and each place in `path`: the log of the chance of being there, with its symbol.
std::vector<Values> forward_sums(const std::vector<Values>& logs, const Integers& path) {
  std::vector<Values> sums;
  for (const Values& now : logs) {
    Values row(path.size(), -HUGE_VAL);
    for (size_t s = 0; s < path.size(); ++s) {
      if (sums.empty() && s < 2) row[s] = 0;
      const size_t reach = s >= 2 && path[s] != path[s - 2] ? 2 : std::min<size_t>(s, 1);
      for (size_t back = 0; back <= reach && !sums.empty(); ++back)
        row[s] = log_sum(row[s], sums.back()[s - back]);
      row[s] += now[path[s]];
    }
    sums.push_back(std::move(row));
  }
  return sums;
}

/// Returns the loss, and turns `logs` into its gradient by the softmax's inputs. Both are zero if
/// the labels do not fit.
double lose(std::vector<Values>& logs, const Integers& path) {
  const std::vector<Values> before = forward_sums(logs, path);
  const std::vector<Values> after =
      forward_sums({logs.rbegin(), logs.rend()}, {path.rbegin(), path.rend()});
  const double whole = logs.empty()
                           ? -HUGE_VAL
                           : log_sum(after.back().back(),
                                     path.size() > 1 ? after.back()[path.size() - 2] : -HUGE_VAL);
  for (size_t time = 0; time < logs.size(); ++time) {
    const Values now = logs[time];
    for (double& value : logs[time]) value = std::isinf(whole) ? 0 : std::exp(value);
    for (size_t s = 0; s < path.size() && !std::isinf(whole); ++s)
      logs[time][path[s]] -=
          std::exp(before[time][s] + after[logs.size() - 1 - time][path.size() - 1 - s] -
                   now[path[s]] - whole);
  }
  return std::isinf(whole) ? 0 : -whole;
}

struct Batch {
  Tensor inputs;  ///< By time, member and symbol.
  Tensor costs;
  Tensor gradients;

  Batch(Settings* settings, Tensor* layout, Address inputs_at, Address costs_at,
        Tensor* gradient_layout, Address gradients_at)
      : inputs(tensor_at(layout, inputs_at)) {
    if (!object_of(settings).takes_softmax) fail_lacking("inputs that are already probabilities");
    require(inputs.sizes.size() == 3 && costs_at != 0);
    costs = Tensor::packed(costs_at, inputs.type, {inputs.sizes[1]});
    if (gradients_at != 0) gradients = tensor_at(gradient_layout, gradients_at);
    require(gradients_at == 0 || gradients.sizes == inputs.sizes);
  }

  void run(const Integers& labels, const Integers& label_counts, const Integers& times) const {
    const int64_t members = inputs.sizes[1];
    const int64_t symbols = inputs.sizes[2];
    const Values values = inputs.read<double>();
    Values slopes(values.size());
    Values losses;
    auto label = labels.begin();
    for (int64_t member = 0; member < members; ++member) {
      Integers path{0};
      for (int64_t i = 0; i < label_counts[member] && label != labels.end(); ++i)
        path.insert(path.end(), {*label++, 0});
      if (std::ranges::min(path) < 0 || std::ranges::max(path) >= symbols ||
          times[member] > inputs.sizes[0])
        throw exec::Fault(exec::FaultKind::IllegalAddress,
                          "cuDNN's CTC loss was given a label or a length that is out of range");
      std::vector<Values> logs;
      for (int64_t time = 0; time < times[member]; ++time) {
        const double* first = &values[(time * members + member) * symbols];
        const double total = std::accumulate(first, first + symbols, -HUGE_VAL, log_sum);
        for (double& value : logs.emplace_back(first, first + symbols)) value -= total;
      }
      losses.push_back(lose(logs, path));
      for (size_t time = 0; time < logs.size(); ++time)
        std::ranges::copy(logs[time], &slopes[(time * members + member) * symbols]);
    }
    costs.write(losses);
    gradients.write(std::move(slopes));
  }

  LibraryWork work() const {
    LibraryWork work = work_on({inputs}, {costs, gradients});
    work.estimate = Estimate::None;
    return work;
  }
};

void set(Settings* settings, int /*type*/, int normalisation) {
  object_of(settings).takes_softmax = normalisation == 1;
}

void lose_by_host_labels(Handle* handle, Tensor* layout, Address inputs, const int* labels,
                         const int* label_counts, const int* times, Address costs,
                         Tensor* gradient_layout, Address gradients, int /*algorithm*/,
                         Settings* settings) {
  const Batch batch(settings, layout, inputs, costs, gradient_layout, gradients);
  const Integers counts(&at(label_counts), label_counts + batch.costs.size());
  require(std::ranges::min(counts) >= 0);
  const Integers all(labels, labels + std::reduce(counts.begin(), counts.end()));
  const Integers lengths(&at(times), times + counts.size());
  enqueue_library_work(stream_in(handle), batch.work(), [=] { batch.run(all, counts, lengths); });
}

void lose_by_device_labels(Handle* handle, int /*algorithm*/, Settings* settings, Tensor* layout,
                           Address inputs, Address labels, Address label_counts, Address times,
                           Address costs, Tensor* gradient_layout, Address gradients) {
  const Batch batch(settings, layout, inputs, costs, gradient_layout, gradients);
  const Matrix counts = Matrix::vector(label_counts, CUDA_R_32I, batch.costs.size());
  const Matrix lengths = Matrix::vector(times, CUDA_R_32I, batch.costs.size());
  LibraryWork work = batch.work();
  work.reads.insert(work.reads.end(), {counts, lengths});
  enqueue_library_work(stream_in(handle), work, [=] {
    const Integers each = counts.read<int64_t>();
    batch.run(
        Matrix::vector(labels, CUDA_R_32I, std::reduce(each.begin(), each.end())).read<int64_t>(),
        each, lengths.read<int64_t>());
  });
}

const Bindings kBindings{
    bind<create_object<Settings>, Needs::Nothing>("cudnnCreateCTCLossDescriptor"),
    bind<destroy_object<Settings>, Needs::Nothing>("cudnnDestroyCTCLossDescriptor"),
    bind<set, Needs::Nothing>("cudnnSetCTCLossDescriptor{Ex,_v8,_v9}"),
    bind<answer<8, size_t{0}>>("cudnnGetCTCLossWorkspaceSize"),
    bind<answer<5, size_t{0}>>("cudnnGetCTCLossWorkspaceSize_v8"),
    bind<lose_by_host_labels>("cudnnCTCLoss"),
    bind<lose_by_device_labels>("cudnnCTCLoss_v8"),
};

}  // namespace
}  // namespace warpglass::api::dnn
