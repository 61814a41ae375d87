// Operations on vectors. Each exists with explicit types, and for float and double on top of that.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "api/blas/handle.h"
#include "api/cuda/memory/buffer.h"
#include "api/entry/binding.h"

namespace warpglass::api {
namespace {

using Address = CUdeviceptr;
using Values = std::vector<double>;
using Type = cudaDataType;

bool is_narrow(Type type) { return type == CUDA_R_16F || type == CUDA_R_16BF; }

/// Vectors of 16-bit numbers are worked on as floats, and others in their own type.
Type working_type(Type type) {
  bytes_of(type);
  require(is_narrow(type) || type == CUDA_R_32F || type == CUDA_R_64F, CUDA_ERROR_NOT_SUPPORTED);
  return is_narrow(type) ? CUDA_R_32F : type;
}

void require_all(Type wanted, std::initializer_list<Type> types) {
  for (const Type type : types) require(type == wanted, CUDA_ERROR_NOT_SUPPORTED);
}

void axpy(BlasHandle* given, int count, const void* alpha, Type alpha_type, Address x, Type x_type,
          int x_step, Address y, Type y_type, int y_step, Type working) {
  const BlasHandle& handle = BlasHandles::get(given);
  require_all(working_type(x_type), {alpha_type, working});
  require_all(x_type, {y_type});
  if (count <= 0) return;
  const Scalar factor = handle.scalar(alpha, alpha_type);
  if (factor.is_known_zero()) return;
  const Matrix from = Matrix::vector(x, x_type, count, x_step);
  const Matrix to = Matrix::vector(y, y_type, count, y_step);
  enqueue_library_work(handle.stream(), {from, to, factor.place()}, {to}, 1, [=] {
    const double scale = factor.value();
    if (scale == 0) return;
    Values sums = to.read<double>();
    std::ranges::transform(from.read<double>(), sums, sums.begin(), [=](double a, double b) {
      // The product of two floats is exact in a double, so this rounds once either way.
      return working == CUDA_R_64F ? std::fma(scale, a, b) : scale * a + b;
    });
    to.write(sums.data());
  });
}

void scale(BlasHandle* given, int count, const void* alpha, Type alpha_type, Address x, Type type,
           int step, Type working) {
  const BlasHandle& handle = BlasHandles::get(given);
  require_all(working_type(type), {alpha_type, working});
  if (count <= 0 || step <= 0) return;
  const Scalar factor = handle.scalar(alpha, alpha_type);
  const Matrix vector = Matrix::vector(x, type, count, step);
  enqueue_library_work(handle.stream(), {vector, factor.place()}, {vector}, 1, [=] {
    Values values = vector.read<double>();
    for (const double by = factor.value(); double& value : values) value *= by;
    vector.write(values.data());
  });
}

/// Bit for bit, which a conversion would not be for a signalling NaN.
template <bool kSwaps>
void move(BlasHandle* given, int count, Address x, Type x_type, int x_step, Address y, Type y_type,
          int y_step) {
  const BlasHandle& handle = BlasHandles::get(given);
  working_type(x_type);
  require_all(x_type, {y_type});
  const Matrix from = Matrix::vector(x, x_type, count, x_step);
  const Matrix to = Matrix::vector(y, y_type, count, y_step);
  const auto work = [=, bytes = static_cast<int64_t>(bytes_of(x_type))] {
    std::byte* const sources = from.host();
    std::byte* const targets = to.host();
    for (int64_t i = 0; i < count; ++i) {
      std::byte* source = sources + i * x_step * bytes;
      std::byte* target = targets + i * y_step * bytes;
      if (kSwaps) {
        std::swap_ranges(source, source + bytes, target);
      } else {
        std::memmove(target, source, bytes);
      }
    }
  };
  enqueue_library_work(handle.stream(), {from, kSwaps ? to : Matrix()},
                       {to, kSwaps ? from : Matrix()}, 1, work, /*computes=*/false);
}

/// Works out one number, which goes where the handle's pointer mode says.
void reduce(BlasHandle* given, const std::vector<Matrix>& reads, void* result, Type type,
            const std::function<double()>& work) {
  const BlasHandle& handle = BlasHandles::get(given);
  require(result != nullptr);
  const bool on_device = handle.points_to_device();
  const auto staging = on_device ? nullptr : make_buffer(sizeof(double), exec::MemoryKind::Pinned);
  const Matrix place = Matrix::vector(
      on_device ? reinterpret_cast<Address>(result) : staging->allocation->address, type, 1);
  enqueue_library_work(handle.stream(), reads, {place}, 1, [place, work, staging] {
    const double value = work();
    place.write(&value);
  });
  if (on_device) return;
  handle.stream().synchronise();
  std::memcpy(result, staging->allocation->host, bytes_of(type));
}

void dot(BlasHandle* handle, int count, Address x, Type x_type, int x_step, Address y, Type y_type,
         int y_step, void* result, Type result_type, Type working) {
  require_all(working_type(x_type), {working});
  require_all(x_type, {y_type, result_type});
  const Matrix left = Matrix::vector(x, x_type, count, x_step);
  const Matrix right = Matrix::vector(y, y_type, count, y_step);
  reduce(handle, {left, right}, result, result_type, [=] {
    const Values values = left.read<double>();
    const auto product = [=](double a, double b) {
      const bool overflows = working == CUDA_R_32F && std::isinf(static_cast<float>(a * b));
      return overflows ? a * b * HUGE_VAL : a * b;
    };
    return std::inner_product(values.begin(), values.end(), right.read<double>().begin(), 0.0,
                              std::plus(), product);
  });
}

double length(const Values& values) {
  return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0L));
}

double total(const Values& values) { return std::accumulate(values.begin(), values.end(), 0.0); }

/// Counted from 1. It passes over a NaN.
template <class Order>
double position_of_first(const Values& values) {
  const auto precedes = [](double a, double b) {
    return Order()(a, b) || (std::isnan(b) && !std::isnan(a));
  };
  return values.empty() ? 0 : std::ranges::min_element(values, precedes) - values.begin() + 1;
}

template <double (*Measure)(const Values& magnitudes)>
void measure(BlasHandle* handle, int count, Address x, Type type, int step, void* result,
             Type result_type) {
  const Matrix vector = Matrix::vector(x, type, step > 0 ? count : 0, step);
  reduce(handle, {vector}, result, result_type, [=] {
    Values values = vector.read<double>();
    for (double& value : values) value = std::abs(value);
    return Measure(values);
  });
}

void norm(BlasHandle* handle, int count, Address x, Type type, int step, void* result,
          Type result_type, Type working) {
  require_all(working_type(type), {working});
  require_all(type, {result_type});
  measure<length>(handle, count, x, type, step, result, result_type);
}

void sum(BlasHandle* handle, int count, Address x, Type type, int step, void* result,
         Type result_type, Type working) {
  require_all(working_type(type), {result_type, working});
  measure<total>(handle, count, x, type, step, result, result_type);
}

template <Type kType>
struct Typed {
  static void axpy(BlasHandle* handle, int count, const void* alpha, Address x, int x_step,
                   Address y, int y_step) {
    api::axpy(handle, count, alpha, kType, x, kType, x_step, y, kType, y_step, kType);
  }
  static void scale(BlasHandle* handle, int count, const void* alpha, Address x, int step) {
    api::scale(handle, count, alpha, kType, x, kType, step, kType);
  }
  template <bool kSwaps>
  static void move(BlasHandle* handle, int count, Address x, int x_step, Address y, int y_step) {
    api::move<kSwaps>(handle, count, x, kType, x_step, y, kType, y_step);
  }
  static void dot(BlasHandle* handle, int count, Address x, int x_step, Address y, int y_step,
                  void* result) {
    api::dot(handle, count, x, kType, x_step, y, kType, y_step, result, kType, kType);
  }
  template <auto Measure, Type kResult = kType>
  static void measure(BlasHandle* handle, int count, Address x, int step, void* result) {
    api::measure<Measure>(handle, count, x, kType, step, result, kResult);
  }
};

#define TYPED(type, upper, lower)                                                \
  bind<Typed<type>::axpy>(API(cublas##upper##axpy)),                             \
      bind<Typed<type>::scale>(API(cublas##upper##scal)),                        \
      bind<Typed<type>::move<false>>(API(cublas##upper##copy)),                  \
      bind<Typed<type>::move<true>>(API(cublas##upper##swap)),                   \
      bind<Typed<type>::dot>(API(cublas##upper##dot)),                           \
      bind<Typed<type>::measure<length>>(API(cublas##upper##nrm2)),              \
      bind<Typed<type>::measure<total>>(API(cublas##upper##asum)),               \
      bind<Typed<type>::measure<position_of_first<std::greater<>>, CUDA_R_32I>>( \
          API(cublasI##lower##amax)),                                            \
      bind<Typed<type>::measure<position_of_first<std::less<>>, CUDA_R_32I>>(    \
          API(cublasI##lower##amin))

const Bindings kBindings{
    TYPED(CUDA_R_32F, S, s),
    TYPED(CUDA_R_64F, D, d),
    bind<axpy>(API(cublasAxpyEx)),
    bind<scale>(API(cublasScalEx)),
    bind<move<false>>(API(cublasCopyEx)),
    bind<move<true>>(API(cublasSwapEx)),
    bind<dot>(API(cublasDotEx)),
    bind<norm>(API(cublasNrm2Ex)),
    bind<sum>(API(cublasAsumEx)),
};

}  // namespace
}  // namespace warpglass::api
