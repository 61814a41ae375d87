// Operations on vectors. Each exists with explicit types, and for each type on top of that.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "api/blas/handle.h"
#include "api/cuda/memory/buffer.h"
#include "api/entry/binding.h"

namespace warpglass::api {
namespace {

using Values = std::vector<double>;

bool is_narrow(Type type) { return type == CUDA_R_16F || type == CUDA_R_16BF; }

/// Vectors of 16-bit numbers are worked on as floats, and others in their own type.
Type working_type(Type type) {
  bytes_of(type);
  allow(is_narrow(type) || real_part_of(type) == CUDA_R_32F || real_part_of(type) == CUDA_R_64F);
  return is_narrow(type) ? CUDA_R_32F : type;
}

void require_all(Type wanted, std::initializer_list<Type> types) {
  for (const Type type : types) allow(type == wanted);
}

void axpy(BlasHandle* given, Size count, const void* alpha, Type alpha_type, Address x, Type x_type,
          Size x_step, Address y, Type y_type, Size y_step, Type working) {
  const BlasHandle& handle = BlasHandles::get(given);
  require_all(working_type(x_type), {alpha_type, working});
  require_all(x_type, {y_type});
  if (count <= 0) return;
  const Scalar factor = handle.scalar(alpha, alpha_type);
  if (factor.is_known_zero()) return;
  const Matrix from = Matrix::vector(x, x_type, count, x_step);
  const Matrix to = Matrix::vector(y, y_type, count, y_step);
  enqueue_library_work(handle.stream(), {{from, to, factor.place()}, {to}}, [=] {
    const Complex scale = factor.complex();
    if (scale == 0.0) return;
    auto sums = to.read<Complex>();
    std::ranges::transform(from.read<Complex>(), sums, sums.begin(),
                           [=](Complex a, Complex b) -> Complex {
                             if (is_complex(working)) return scale * a + b;
                             // The product of two floats is exact in a double, so this rounds once
                             // either way.
                             return std::fma(scale.real(), a.real(), b.real());
                           });
    to.write(sums.data());
  });
}

void scale(BlasHandle* given, Size count, const void* alpha, Type alpha_type, Address x, Type type,
           Size step, Type working) {
  const BlasHandle& handle = BlasHandles::get(given);
  require_all(working_type(type), {working});
  allow(alpha_type == working || alpha_type == real_part_of(working));
  if (count <= 0 || step <= 0) return;
  const Scalar factor = handle.scalar(alpha, alpha_type);
  const Matrix vector = Matrix::vector(x, type, count, step);
  enqueue_library_work(handle.stream(), {{vector, factor.place()}, {vector}}, [=] {
    auto values = vector.read<Complex>();
    for (const Complex by = factor.complex(); Complex & value : values)
      value = is_complex(alpha_type) ? value * by : value * by.real();
    vector.write(values.data());
  });
}

/// Bit for bit, which a conversion would not be for a signalling NaN.
template <bool kSwaps>
void move(BlasHandle* given, Size count, Address x, Type x_type, Size x_step, Address y,
          Type y_type, Size y_step) {
  const BlasHandle& handle = BlasHandles::get(given);
  working_type(x_type);
  require_all(x_type, {y_type});
  const Matrix from = Matrix::vector(x, x_type, count, x_step);
  const Matrix to = Matrix::vector(y, y_type, count, y_step);
  const LibraryWork work{.reads = {from, kSwaps ? to : Matrix()},
                         .writes = {to, kSwaps ? from : Matrix()},
                         .computes = false};
  enqueue_library_work(handle.stream(), work, [=, bytes = static_cast<int64_t>(bytes_of(x_type))] {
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
  });
}

/// Works out one number, which goes where the handle's pointer mode says.
void reduce(BlasHandle* given, const std::vector<Matrix>& reads, void* result, Type type,
            const std::function<Complex()>& work) {
  const BlasHandle& handle = BlasHandles::get(given);
  require(result != nullptr);
  const bool on_device = handle.points_to_device();
  const auto staging = on_device ? nullptr : make_buffer(sizeof(Complex), exec::MemoryKind::Pinned);
  const Matrix place = Matrix::vector(
      on_device ? reinterpret_cast<Address>(result) : staging->allocation->address, type, 1);
  enqueue_library_work(handle.stream(), {reads, {place}}, [place, work, staging] {
    const Complex value = work();
    place.write(&value);
  });
  if (on_device) return;
  handle.stream().synchronise();
  std::memcpy(result, staging->allocation->host, bytes_of(type));
}

template <bool kConjugates>
void dot(BlasHandle* handle, Size count, Address x, Type x_type, Size x_step, Address y,
         Type y_type, Size y_step, void* result, Type result_type, Type working) {
  require_all(working_type(x_type), {working});
  require_all(x_type, {y_type, result_type});
  Matrix left = Matrix::vector(x, x_type, count, x_step);
  left.is_conjugated = kConjugates;
  const Matrix right = Matrix::vector(y, y_type, count, y_step);
  reduce(handle, {left, right}, result, result_type, [=] {
    const auto values = left.read<Complex>();
    const auto product = [=](Complex a, Complex b) -> Complex {
      if (is_complex(working)) return a * b;
      const double real = a.real() * b.real();
      return working == CUDA_R_32F && std::isinf(static_cast<float>(real)) ? real * HUGE_VAL : real;
    };
    return std::inner_product(values.begin(), values.end(), right.read<Complex>().begin(),
                              Complex(), std::plus(), product);
  });
}

double length(const Values& values) {
  return static_cast<double>(
      std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0L)));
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

/// But for its length, BLAS measures a complex number by the sum of its parts' magnitudes.
void measure(double (*how)(const Values& magnitudes), BlasHandle* handle, Size count, Address x,
             Type type, Size step, void* result, Type result_type) {
  const Matrix vector = Matrix::vector(x, type, step > 0 ? count : 0, step);
  reduce(handle, {vector}, result, result_type, [=] {
    Values values;
    for (const Complex value : vector.read<Complex>())
      values.push_back(how == length ? std::abs(value)
                                     : std::abs(value.real()) + std::abs(value.imag()));
    return how(values);
  });
}

void norm(BlasHandle* handle, Size count, Address x, Type type, Size step, void* result,
          Type result_type, Type working) {
  require_all(real_part_of(working_type(type)), {real_part_of(working)});
  require_all(real_part_of(type), {result_type});
  measure(length, handle, count, x, type, step, result, result_type);
}

void sum(BlasHandle* handle, Size count, Address x, Type type, Size step, void* result,
         Type result_type, Type working) {
  require_all(real_part_of(working_type(type)), {result_type, real_part_of(working)});
  measure(total, handle, count, x, type, step, result, result_type);
}

void typed_axpy(BlasHandle* handle, Size count, const void* alpha, Address x, Size x_step,
                Address y, Size y_step) {
  const Type type = type_of_call();
  axpy(handle, count, alpha, type, x, type, x_step, y, type, y_step, type);
}

template <bool kByReal>
void typed_scale(BlasHandle* handle, Size count, const void* alpha, Address x, Size step) {
  const Type type = type_of_call();
  scale(handle, count, alpha, kByReal ? real_part_of(type) : type, x, type, step, type);
}

template <bool kSwaps>
void typed_move(BlasHandle* handle, Size count, Address x, Size x_step, Address y, Size y_step) {
  move<kSwaps>(handle, count, x, type_of_call(), x_step, y, type_of_call(), y_step);
}

template <bool kConjugates>
void typed_dot(BlasHandle* handle, Size count, Address x, Size x_step, Address y, Size y_step,
               void* result) {
  const Type type = type_of_call();
  dot<kConjugates>(handle, count, x, type, x_step, y, type, y_step, result, type, type);
}

template <auto kHow>
void typed_measure(BlasHandle* handle, Size count, Address x, Size step, void* result) {
  measure(kHow, handle, count, x, type_of_call(), step, result, real_part_of(type_of_call()));
}

template <class Order>
void find(BlasHandle* handle, Size count, Address x, Size step, void* result) {
  measure(position_of_first<Order>, handle, count, x, type_of_call(), step, result,
          has_wide_sizes() ? CUDA_R_64I : CUDA_R_32I);
}

const Bindings kBindings{
    bind_sized<typed_axpy>("cublas{S,D,C,Z}axpy_v2{,_64}"),
    bind_sized<typed_scale<false>>("cublas{S,D,C,Z}scal_v2{,_64}"),
    bind_sized<typed_scale<true>>("cublas{Cs,Zd}scal_v2{,_64}"),
    bind_sized<typed_move<false>>("cublas{S,D,C,Z}copy_v2{,_64}"),
    bind_sized<typed_move<true>>("cublas{S,D,C,Z}swap_v2{,_64}"),
    bind_sized<typed_dot<false>>("cublas{Sdot,Ddot,Cdotu,Zdotu}_v2{,_64}"),
    bind_sized<typed_dot<true>>("cublas{C,Z}dotc_v2{,_64}"),
    bind_sized<typed_measure<length>>("cublas{S,D,Sc,Dz}nrm2_v2{,_64}"),
    bind_sized<typed_measure<total>>("cublas{S,D,Sc,Dz}asum_v2{,_64}"),
    bind_sized<find<std::greater<>>>("cublasI{s,d,c,z}amax_v2{,_64}"),
    bind_sized<find<std::less<>>>("cublasI{s,d,c,z}amin_v2{,_64}"),
    bind_sized<axpy>("cublasAxpyEx{,_64}"),
    bind_sized<scale>("cublasScalEx{,_64}"),
    bind_sized<move<false>>("cublasCopyEx{,_64}"),
    bind_sized<move<true>>("cublasSwapEx{,_64}"),
    bind_sized<dot<false>>("cublasDotEx{,_64}"),
    bind_sized<dot<true>>("cublasDotcEx{,_64}"),
    bind_sized<norm>("cublasNrm2Ex{,_64}"),
    bind_sized<sum>("cublasAsumEx{,_64}"),
};

}  // namespace
}  // namespace warpglass::api
