#include "api/blas/product.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "api/blas/host_blas.h"

namespace warpglass::api {
namespace {

constexpr unsigned kKeepsInput = CUBLASLT_EPILOGUE_GELU_AUX & ~CUBLASLT_EPILOGUE_GELU;
constexpr unsigned kSumsGradient = CUBLASLT_EPILOGUE_DGELU_BGRAD & ~CUBLASLT_EPILOGUE_DGELU;
constexpr unsigned kBackwardRelu = CUBLASLT_EPILOGUE_DRELU & ~kKeepsInput;
constexpr unsigned kBackwardGelu = CUBLASLT_EPILOGUE_DGELU & ~kKeepsInput;
constexpr unsigned kWritesBias =
    kSumsGradient | CUBLASLT_EPILOGUE_BGRADA | CUBLASLT_EPILOGUE_BGRADB;

/// Each of the fast modes allows TF32, and that is what an H100 chooses, except for a vector.
bool uses_tf32(const Product& product) {
  const bool is_fast = product.compute == CUBLAS_COMPUTE_32F_FAST_16F ||
                       product.compute == CUBLAS_COMPUTE_32F_FAST_16BF ||
                       product.compute == CUBLAS_COMPUTE_32F_FAST_TF32;
  return is_fast && product.a.type == CUDA_R_32F && has_tf32() &&
         std::min({product.d.rows, product.d.columns, product.a.columns}) > 1;
}

bool is_half(cublasComputeType_t compute) {
  return compute == CUBLAS_COMPUTE_16F || compute == CUBLAS_COMPUTE_16F_PEDANTIC;
}

/// A matrix as OpenBLAS takes it: where it lies if possible, else as a converted copy.
template <class Number>
struct Factor : HostFactor<Number> {
  Factor(const Matrix& matrix, bool is_rounded) {
    constexpr Type kOwn = std::is_same_v<Number, float>    ? CUDA_R_32F
                          : std::is_same_v<Number, double> ? CUDA_R_64F
                                                           : CUDA_C_64F;
    this->is_transposed = matrix.column_step == 1 && matrix.row_step >= matrix.columns;
    const Matrix upright = this->is_transposed ? matrix.transposed() : matrix;
    if (!is_rounded && !matrix.is_conjugated && matrix.type == kOwn && upright.row_step == 1 &&
        upright.column_step >= upright.rows) {
      this->values = reinterpret_cast<const Number*>(upright.host());
      this->leading = upright.column_step;
      return;
    }
    copy = upright.read<Number>();
    if constexpr (std::is_same_v<Number, float>) {
      if (is_rounded) round_to_tf32(copy, Ties::ToEven);
    }
    this->values = copy.data();
    this->leading = upright.rows;
  }

  std::vector<Number> copy;
};

template <class Number>
void multiply_add(Number alpha, const Matrix& a, const Matrix& b, Number* sums,
                  bool in_tf32 = false) {
  api::multiply_add<Number>(a.rows, b.columns, a.columns, alpha, Factor<Number>(a, in_tf32),
                            Factor<Number>(b, in_tf32), sums, a.rows);
}

// cuBLASLt's GELU is the approximation by tanh.
constexpr double kGeluCubic = 0.044715;
constexpr double kGeluScale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;

double gelu_tanh(double x) { return std::tanh(kGeluScale * (x + kGeluCubic * x * x * x)); }
double gelu(double x) { return x * (1 + gelu_tanh(x)) / 2; }

double gelu_slope(double x) {
  const double tanh = gelu_tanh(x);
  return (1 + tanh + x * (1 - tanh * tanh) * kGeluScale * (1 + 3 * kGeluCubic * x * x)) / 2;
}

template <class Number>
void write_row_sums(const Matrix& sums, const std::vector<Number>& values) {
  std::vector<double> totals(sums.rows);
  for (size_t i = 0; i < values.size(); ++i) totals[i % totals.size()] += values[i];
  sums.write(totals.data());
}

template <class Number>
void apply_relu(const Product& product, const Matrix& mask, std::vector<Number>& values) {
  const bool is_backward = (product.epilogue & kBackwardRelu) != 0;
  auto* bytes = reinterpret_cast<uint8_t*>(mask.host());
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t row = i % product.d.rows;
    bool passes = values[i] > 0 || std::isnan(values[i]);
    if (bytes != nullptr) {
      uint8_t& byte = bytes[i / product.d.rows * mask.column_step + row / 8];
      const unsigned bit = 1U << row % 8;
      if (is_backward) passes = (byte & bit) != 0;
      byte = passes ? byte | bit : byte & ~bit;
    }
    if (!passes) values[i] = 0;
  }
}

template <class Number>
void apply_epilogue(const Product& product, int64_t index, std::vector<Number>& values) {
  const auto has = [&](unsigned part) { return (product.epilogue & part) != 0; };
  const Matrix bias = product.bias.member(index);
  const Matrix auxiliary = product.auxiliary.member(index);
  if (has(CUBLASLT_EPILOGUE_BIAS)) {
    const auto addends = bias.read<Number>();
    for (size_t i = 0; i < values.size(); ++i) values[i] += addends[i % addends.size()];
  }
  if (has(CUBLASLT_EPILOGUE_RELU | kBackwardRelu)) apply_relu(product, auxiliary, values);
  if (has(CUBLASLT_EPILOGUE_GELU)) {
    auxiliary.write(values.data());
    for (Number& value : values) value = gelu(value);
  }
  if (has(kBackwardGelu)) {
    const auto inputs = auxiliary.read<Number>();
    for (size_t i = 0; i < values.size(); ++i) values[i] *= gelu_slope(inputs[i]);
  }
  if (has(kSumsGradient)) write_row_sums(bias, values);
  if (has(CUBLASLT_EPILOGUE_BGRADA)) write_row_sums(bias, product.a.member(index).read<Number>());
  if (has(CUBLASLT_EPILOGUE_BGRADB))
    write_row_sums(bias, product.b.member(index).transposed().read<Number>());
}

/// For the types whose sums can overflow before they are scaled.
template <class Number>
void add_narrow_sums(const Product& product, int64_t index, std::vector<Number>& values) {
  const auto wrapped = [](double value) { return static_cast<uint32_t>(std::llround(value)); };
  const double alpha = product.alpha.value();
  std::vector<Number> sums(values.size());
  multiply_add<Number>(1, product.a.member(index), product.b.member(index), sums.data());
  for (size_t i = 0; i < sums.size(); ++i) {
    if (is_half(product.compute)) {
      values[i] += alpha * static_cast<float>(static_cast<_Float16>(sums[i]));
    } else if (product.d.type == CUDA_R_32I) {
      values[i] = static_cast<int32_t>(wrapped(values[i]) + wrapped(alpha) * wrapped(sums[i]));
    } else {
      values[i] += static_cast<float>(alpha * static_cast<int32_t>(wrapped(sums[i])));
    }
  }
}

std::vector<double> scales_in(const Matrix& scale) {
  return scale.is_empty() ? std::vector<double>{1} : scale.read<double>();
}

template <class Number>
void add_scaled_sums(const Product& product, int64_t index, std::vector<Number>& values) {
  std::vector<Number> sums(values.size());
  multiply_add<Number>(product.alpha.value(), product.a.member(index), product.b.member(index),
                       sums.data());
  const std::vector<double> by_row = scales_in(product.a_scale);
  const std::vector<double> by_column = scales_in(product.b_scale);
  for (size_t i = 0; i < sums.size(); ++i)
    values[i] +=
        sums[i] * by_row[i % by_row.size()] * by_column[i / product.d.rows % by_column.size()];
}

template <class Number>
void compute(const Product& product, bool in_tf32) {
  const auto alpha = static_cast<Number>(product.alpha.value());
  const auto beta = static_cast<Number>(product.beta.value() * scales_in(product.c_scale).front());
  Number largest = 0;
  for (int64_t i = 0; i < product.batch; ++i) {
    const Matrix d = product.d.member(i);
    d.host();
    // With a factor of zero an operand is not read, so it may hold anything.
    auto values =
        beta != 0 ? product.c.member(i).read<Number>() : std::vector<Number>(d.rows * d.columns);
    for (Number& value : values) {
      value = d.type == CUDA_R_32I ? static_cast<int32_t>(std::llround(value) * std::llround(beta))
                                   : value * beta;
    }
    const bool has_terms = alpha != 0 && !product.a.is_empty();
    if (has_terms && (is_half(product.compute) || is_integer(product.compute))) {
      add_narrow_sums(product, i, values);
    } else if (has_terms && is_fp8(product.a.type)) {
      add_scaled_sums(product, i, values);
    } else if (has_terms) {
      multiply_add(alpha, product.a.member(i), product.b.member(i), values.data(), in_tf32);
    }
    apply_epilogue(product, i, values);
    if (is_fp8(d.type)) {
      for (const double scale = scales_in(product.d_scale).front(); Number & value : values) {
        largest = std::max(largest, std::abs(value));
        value *= scale;
      }
    }
    d.write(values.data());
  }
  product.largest.write(&largest);
}

void compute_complex(const Product& product) {
  const Complex alpha = product.alpha.complex();
  const Complex beta = product.beta.complex();
  for (int64_t i = 0; i < product.batch; ++i) {
    const Matrix d = product.d.member(i);
    d.host();
    auto values =
        beta != 0.0 ? product.c.member(i).read<Complex>() : std::vector<Complex>(d.size());
    for (Complex& value : values) value *= beta;
    if (alpha != 0.0) multiply_add(alpha, product.a.member(i), product.b.member(i), values.data());
    d.write(values.data());
  }
}

bool is_aligned(const Matrix& matrix) {
  constexpr size_t kWidestLoad = 16;
  const size_t leading = std::max(matrix.row_step, matrix.column_step) * bytes_of(matrix.type);
  return (leading | (matrix.is_pointer_array ? 0 : matrix.address)) % kWidestLoad == 0;
}

void describe(const Product& product, bool in_tf32, LibraryWork& work) {
  const auto& [a, b, d] = std::tie(product.a, product.b, product.d);
  analysis::MatrixProduct step = plain_product(a.type, d.rows, d.columns, a.columns);
  step.precision = precision_of(a.type, in_tf32);
  step.batch = product.batch;
  step.is_aligned = is_aligned(a) && is_aligned(b) && is_aligned(d);
  step.adds_to_result = !product.beta.is_known_zero();
  step.has_bias = !product.bias.is_empty();
  work.steps = {step};
  work.shape = fmt::format("{} {}m={} n={} k={}", in_tf32 ? "tf32" : name_of_type(a.type),
                           product.batch > 1 ? fmt::format("batch={} ", product.batch) : "", d.rows,
                           d.columns, a.columns);
}

}  // namespace

bool is_integer(cublasComputeType_t compute) {
  return compute == CUBLAS_COMPUTE_32I || compute == CUBLAS_COMPUTE_32I_PEDANTIC;
}

cudaDataType check_operands(cublasComputeType_t compute, const Matrix& a, const Matrix& b,
                            cudaDataType result) {
  constexpr int kWordBytes = 4;
  for (const cudaDataType type : {a.type, b.type, result}) bytes_of(type);
  if (is_fp8(a.type) && is_fp8(b.type)) {
    allow(compute == CUBLAS_COMPUTE_32F && (a.type == CUDA_R_8F_E4M3 || b.type == CUDA_R_8F_E4M3));
    return CUDA_R_32F;
  }
  allow(a.type == b.type);
  switch (compute) {
    case CUBLAS_COMPUTE_16F:
    case CUBLAS_COMPUTE_16F_PEDANTIC:
      allow(a.type == CUDA_R_16F && result == a.type);
      return result;
    case CUBLAS_COMPUTE_64F:
    case CUBLAS_COMPUTE_64F_PEDANTIC:
      allow(real_part_of(a.type) == CUDA_R_64F && result == a.type);
      return result;
    case CUBLAS_COMPUTE_32I:
    case CUBLAS_COMPUTE_32I_PEDANTIC:
      allow(a.type == CUDA_R_8I && (result == CUDA_R_32I || result == CUDA_R_8I));
      for (const Matrix& factor : {a, b}) {
        allow(factor.address % kWordBytes == 0 &&
              std::max(factor.row_step, factor.column_step) % kWordBytes == 0);
      }
      return result == CUDA_R_32I ? result : CUDA_R_32F;
    case CUBLAS_COMPUTE_32F:
    case CUBLAS_COMPUTE_32F_PEDANTIC:
    case CUBLAS_COMPUTE_32F_FAST_16F:
    case CUBLAS_COMPUTE_32F_FAST_16BF:
    case CUBLAS_COMPUTE_32F_FAST_TF32:
    case CUBLAS_COMPUTE_32F_EMULATED_16BFX9:
      if (a.type == CUDA_C_32F && result == a.type) return result;
      allow(!is_complex(a.type) && a.type != CUDA_R_64F && a.type != CUDA_R_32I &&
            a.type != CUDA_R_64I &&
            (result == CUDA_R_32F || (result == a.type && a.type != CUDA_R_8I)));
      return CUDA_R_32F;
    default: refuse(CUDA_ERROR_NOT_SUPPORTED);
  }
}

analysis::Precision precision_of(Type type, bool is_tf32) {
  using enum analysis::Precision;
  const size_t bytes = bytes_of(real_part_of(type));
  return bytes == 1 ? Bits8 : bytes == 2 ? Bits16 : bytes == 8 ? Fp64 : is_tf32 ? Tf32 : Fp32;
}

analysis::MatrixProduct plain_product(Type type, int64_t m, int64_t n, int64_t k) {
  const double parts = is_complex(type) ? 2 : 1;
  return {
      .precision = precision_of(type), .m = parts * m, .n = static_cast<double>(n), .k = parts * k};
}

void enqueue_product(Stream& stream, const Product& product) {
  if (product.d.is_empty() || product.batch == 0) return;
  const bool in_tf32 = uses_tf32(product);
  LibraryWork work{.reads = {product.alpha.place(), product.beta.place(), product.a_scale,
                             product.b_scale, product.c_scale, product.d_scale},
                   .writes = {product.d, product.largest},
                   .batch = product.batch};
  if (!product.alpha.is_known_zero()) work.reads.insert(work.reads.end(), {product.a, product.b});
  if (product.beta.is_known_nonzero()) work.reads.push_back(product.c);
  ((product.epilogue & kWritesBias) != 0 ? work.writes : work.reads).push_back(product.bias);
  ((product.epilogue & (kBackwardRelu | kBackwardGelu)) != 0 ? work.reads : work.writes)
      .push_back(product.auxiliary);
  if (the_device().is_timed()) describe(product, in_tf32, work);
  enqueue_library_work(stream, work, [=] {
    if (is_complex(product.d.type)) return compute_complex(product);
    const bool is_wide = product.d.type == CUDA_R_64F || is_integer(product.compute);
    is_wide ? compute<double>(product, false) : compute<float>(product, in_tf32);
  });
}

}  // namespace warpglass::api
