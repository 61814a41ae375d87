#include "api/blas/tensor.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace warpglass::api {
namespace {

struct Axis {
  int64_t step;
  int64_t size;

  auto operator<=>(const Axis&) const = default;
};

/// The innermost first.
std::vector<Axis> axes_of(const Tensor& tensor) {
  std::vector<Axis> axes;
  for (size_t i = tensor.sizes.size(); i-- > 0;) {
    if (tensor.sizes[i] != 1) axes.push_back({tensor.steps[i], tensor.sizes[i]});
  }
  return axes;
}

std::vector<Matrix> matrices_along(const Tensor& tensor, const std::vector<Axis>& given) {
  if (tensor.size() == 0) return {};
  std::vector<Axis> axes;
  for (const Axis& axis : given) {
    if (!axes.empty() && axes.back().step * axes.back().size == axis.step) {
      axes.back().size *= axis.size;
    } else {
      axes.push_back(axis);
    }
  }
  axes.resize(std::max<size_t>(axes.size(), 2), {1, 1});
  std::vector<Matrix> matrices{
      {tensor.address, tensor.type, axes[0].size, axes[1].size, axes[0].step, axes[1].step}};
  for (const auto& [step, size] : std::span(axes).subspan(2)) {
    const size_t inner = matrices.size();
    for (size_t i = inner; i < inner * size; ++i)
      matrices.push_back(matrices[i - inner].batched(step).member(1));
  }
  return matrices;
}

}  // namespace

Tensor Tensor::packed(Address address, Type type, std::vector<int64_t> sizes) {
  Tensor tensor{address, type, std::move(sizes)};
  for (size_t axis = 0; axis < tensor.sizes.size(); ++axis)
    tensor.steps.push_back(tensor.size(axis + 1));
  return tensor;
}

Tensor Tensor::at(Address address) const {
  return address != 0 ? Tensor{address, type, sizes, steps} : Tensor();
}

int64_t Tensor::size(size_t first_axis) const {
  if (sizes.empty()) return 0;
  return std::accumulate(sizes.begin() + first_axis, sizes.end(), int64_t{1}, std::multiplies());
}

std::string Tensor::shape() const { return fmt::to_string(fmt::join(sizes, "x")); }

std::vector<Matrix> Tensor::pieces() const { return matrices_along(*this, axes_of(*this)); }

void Tensor::add_to(std::vector<Matrix>& matrices) const {
  std::vector<Axis> axes = axes_of(*this);
  std::erase_if(axes, [](const Axis& axis) { return axis.step == 0; });
  std::ranges::sort(axes);
  std::ranges::copy(matrices_along(*this, axes), std::back_inserter(matrices));
}

LibraryWork work_on(const std::vector<Tensor>& reads, const std::vector<Tensor>& writes) {
  LibraryWork work;
  for (const Tensor& tensor : reads) tensor.add_to(work.reads);
  for (const Tensor& tensor : writes) tensor.add_to(work.writes);
  const Tensor& first = (reads.empty() ? writes : reads).front();
  work.shape = fmt::format("{} {}", name_of_type(first.type), first.shape());
  return work;
}

}  // namespace warpglass::api
