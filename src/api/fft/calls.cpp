// cuFFT. A plan's handle is a small number.

#include <algorithm>
#include <bit>
#include <map>

#include "api/blas/tensor.h"
#include "api/entry/binding.h"
#include "api/entry/handles.h"
#include "api/fft/transform.h"

namespace warpglass::api::fft {
namespace {

constexpr int kInvalidType = 3;
constexpr int kInvalidSize = 8;
constexpr int kForward = -1;
constexpr int kInverse = 1;

struct Plan {
  std::vector<int64_t> lengths;  ///< None until it is made.
  Tensor input;                  ///< The batch is the first axis.
  Tensor output;
  bool is_packed = false;  ///< Then real rows are padded if it runs in place.
  const void* stream_handle = nullptr;
};

std::map<int, Plan>& plans() {
  static auto& all = *new std::map<int, Plan>;
  return all;
}

Plan& plan_of(int handle) {
  require(plans().contains(handle), CUDA_ERROR_INVALID_HANDLE);
  return plans().at(handle);
}

void create(int* handle) {
  static int made = 0;
  plans()[at(handle) = ++made];
}

void destroy(int handle) {
  plan_of(handle);
  plans().erase(handle);
}

void check_plan(int handle) { plan_of(handle); }
void set_stream(int handle, const void* stream) { plan_of(handle).stream_handle = stream; }
void get_size(int handle, size_t* bytes) { plan_of(handle), at(bytes) = 0; }

std::pair<Type, Type> types_of(int kind) {
  switch (kind) {
    case 0x2a: return {CUDA_R_32F, CUDA_C_32F};
    case 0x2c: return {CUDA_C_32F, CUDA_R_32F};
    case 0x29: return {CUDA_C_32F, CUDA_C_32F};
    case 0x6a: return {CUDA_R_64F, CUDA_C_64F};
    case 0x6c: return {CUDA_C_64F, CUDA_R_64F};
    case 0x69: return {CUDA_C_64F, CUDA_C_64F};
    default: refuse_as_library(kInvalidType);
  }
}

template <class Index>
void embed(Tensor& tensor, const Index* storage, Index step, Index distance) {
  tensor.steps.front() = distance;
  tensor.steps.back() = step;
  for (size_t axis = tensor.steps.size() - 2; axis > 0; --axis)
    tensor.steps[axis] = tensor.steps[axis + 1] * storage[axis];
}

template <class Index>
void make(int handle, int rank, const Index* lengths, const Index* in_storage, Index in_step,
          Index in_distance, Type in_type, const Index* out_storage, Index out_step,
          Index out_distance, Type out_type, Index batch, size_t* work_bytes) {
  Plan& plan = plan_of(handle);
  if (rank < 1 || rank > 3 || batch < 1 || *std::min_element(&at(lengths), lengths + rank) < 1)
    refuse_as_library(kInvalidSize);
  if (real_part_of(in_type) != real_part_of(out_type) ||
      (!is_complex(in_type) && !is_complex(out_type)))
    refuse_as_library(kInvalidType);
  allow(real_part_of(in_type) != CUDA_R_16F ||
        std::all_of(lengths, lengths + rank, std::has_single_bit<uint64_t>));
  plan.lengths.assign(lengths, lengths + rank);
  const auto side = [&](Type type, Type other) {
    std::vector<int64_t> sizes = plan.lengths;
    sizes.insert(sizes.begin(), batch);
    if (!is_complex(other)) sizes.back() = sizes.back() / 2 + 1;
    return Tensor::packed(0, type, sizes);
  };
  plan.input = side(in_type, out_type);
  plan.output = side(out_type, in_type);
  plan.is_packed = in_storage == nullptr || out_storage == nullptr;
  if (!plan.is_packed) {
    embed(plan.input, in_storage, in_step, in_distance);
    embed(plan.output, out_storage, out_step, out_distance);
  }
  set_if_wanted(work_bytes, 0);
}

template <class Index>
void make_many(int handle, int rank, const Index* lengths, const Index* in_storage, Index in_step,
               Index in_distance, const Index* out_storage, Index out_step, Index out_distance,
               int kind, Index batch, size_t* work_bytes) {
  const auto [in_type, out_type] = types_of(kind);
  make(handle, rank, lengths, in_storage, in_step, in_distance, in_type, out_storage, out_step,
       out_distance, out_type, batch, work_bytes);
}

void make_packed(int handle, const std::vector<int>& lengths, int kind, int batch,
                 size_t* work_bytes) {
  make_many<int>(handle, static_cast<int>(lengths.size()), lengths.data(), nullptr, 1, 0, nullptr,
                 1, 0, kind, batch, work_bytes);
}

void make_1d(int handle, int x, int kind, int batch, size_t* bytes) {
  make_packed(handle, {x}, kind, batch, bytes);
}
void make_2d(int handle, int x, int y, int kind, size_t* bytes) {
  make_packed(handle, {x, y}, kind, 1, bytes);
}
void make_3d(int handle, int x, int y, int z, int kind, size_t* bytes) {
  make_packed(handle, {x, y, z}, kind, 1, bytes);
}

void plan_1d(int* handle, int x, int kind, int batch) {
  create(handle), make_1d(*handle, x, kind, batch, nullptr);
}
void plan_2d(int* handle, int x, int y, int kind) {
  create(handle), make_2d(*handle, x, y, kind, nullptr);
}
void plan_3d(int* handle, int x, int y, int z, int kind) {
  create(handle), make_3d(*handle, x, y, z, kind, nullptr);
}

void plan_many(int* handle, int rank, const int* lengths, const int* in_storage, int in_step,
               int in_distance, const int* out_storage, int out_step, int out_distance, int kind,
               int batch) {
  create(handle);
  make_many(*handle, rank, lengths, in_storage, in_step, in_distance, out_storage, out_step,
            out_distance, kind, batch, nullptr);
}

/// Shortens each row, or completes it as the spectrum of real numbers.
std::vector<Complex> with_rows_of(const std::vector<Complex>& values, int64_t from, int64_t to) {
  std::vector<Complex> rows;
  for (size_t start = 0; start < values.size(); start += from) {
    for (int64_t i = 0; i < to; ++i)
      rows.push_back(i < from ? values[start + i] : std::conj(values[start + to - i]));
  }
  return rows;
}

void transform(const std::vector<int64_t>& lengths, const Tensor& input, const Tensor& output,
               bool is_inverse) {
  std::vector<Complex> values = input.read<Complex>();
  const int64_t row = lengths.back();
  if (is_complex(output.type)) {
    transform_lines(values, row, 1, is_inverse);
    if (output.sizes.back() != row) values = with_rows_of(values, row, output.sizes.back());
  }
  int64_t step = std::min(input.sizes.back(), output.sizes.back());
  for (size_t axis = lengths.size() - 1; axis-- > 0; step *= lengths[axis])
    transform_lines(values, lengths[axis], step, is_inverse);
  if (!is_complex(output.type)) {
    values = with_rows_of(values, input.sizes.back(), row);
    transform_lines(values, row, 1, is_inverse);
  }
  output.write(std::move(values));
}

void execute(int handle, Address from, Address to, int direction) {
  const Plan& plan = plan_of(handle);
  require(!plan.lengths.empty(), CUDA_ERROR_INVALID_HANDLE);
  require(from != 0 && to != 0, CUDA_ERROR_LAUNCH_FAILED);
  Tensor input = plan.input.at(from);
  Tensor output = plan.output.at(to);
  if (input.type != output.type) direction = is_complex(input.type) ? kInverse : kForward;
  require(direction == kForward || direction == kInverse);
  if (plan.is_packed && from == to && input.type != output.type) {
    const auto& [real, complex] =
        direction == kForward ? std::tie(input, output) : std::tie(output, input);
    for (size_t axis = 0; axis + 1 < real.steps.size(); ++axis)
      real.steps[axis] = 2 * complex.steps[axis];
  }
  LibraryWork work = work_on({input}, {output});
  work.steps = {analysis::FourierTransform{
      .length = static_cast<double>(std::max(input.size(1), output.size(1))),
      .axes = static_cast<double>(plan.lengths.size()),
      .bytes = Bytes(input.size() * bytes_of(input.type) + output.size() * bytes_of(output.type))}};
  enqueue_library_work(stream_of(plan.stream_handle), work, [=, lengths = plan.lengths] {
    transform(lengths, input, output, direction == kInverse);
  });
}

const Bindings kBindings{
    bind<create>("cufftCreate"),
    bind<destroy, Needs::Nothing>("cufftDestroy"),
    bind<check_plan>("cufftSet{AutoAllocation,WorkArea}"),
    bind<set_stream>("cufftSetStream"),
    bind<get_size>("cufftGetSize"),
    bind<get_version_part<12, 0, 0>, Needs::Nothing>("cufftGetProperty"),
    bind<answer<0, 12000>, Needs::Nothing>("cufftGetVersion"),
    bind<plan_1d>("cufftPlan1d"),
    bind<plan_2d>("cufftPlan2d"),
    bind<plan_3d>("cufftPlan3d"),
    bind<plan_many>("cufftPlanMany"),
    bind<make_1d>("cufftMakePlan1d"),
    bind<make_2d>("cufftMakePlan2d"),
    bind<make_3d>("cufftMakePlan3d"),
    bind<make_many<int>>("cufftMakePlanMany", "cufftGetSizeMany"),
    bind<make_many<long long>>("cufftMakePlanMany64", "cufftGetSizeMany64"),
    bind<make<long long>>("cufftXtMakePlanMany", "cufftXtGetSizeMany"),
    bind<execute>("cufftXtExec", "cufftExec{C2C,R2C,C2R,Z2Z,D2Z,Z2D}"),
};

}  // namespace
}  // namespace warpglass::api::fft
