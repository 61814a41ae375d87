#include "api/blas/product.h"

#include <cblas.h>
#include <dlfcn.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

namespace warpglass::api {
namespace {

constexpr unsigned kKeepsInput = CUBLASLT_EPILOGUE_GELU_AUX & ~CUBLASLT_EPILOGUE_GELU;
constexpr unsigned kSumsGradient = CUBLASLT_EPILOGUE_DGELU_BGRAD & ~CUBLASLT_EPILOGUE_DGELU;
constexpr unsigned kBackwardRelu = CUBLASLT_EPILOGUE_DRELU & ~kKeepsInput;
constexpr unsigned kBackwardGelu = CUBLASLT_EPILOGUE_DGELU & ~kKeepsInput;
constexpr unsigned kWritesBias =
    kSumsGradient | CUBLASLT_EPILOGUE_BGRADA | CUBLASLT_EPILOGUE_BGRADB;

/// Loaded on first use, since it starts threads that most programs would never need.
void* openblas_function(const char* name) {
  static void* const library = [] {
    // An OpenBLAS that is older than the processor would fall back to its slowest code.
    if (__builtin_cpu_supports("avx2")) {
      ::setenv("OPENBLAS_CORETYPE", __builtin_cpu_supports("avx512vl") ? "SkylakeX" : "Haswell", 0);
    }
    return ::dlopen("libwarpglass_openblas.so", RTLD_NOW);
  }();
  void* function = library != nullptr ? ::dlsym(library, name) : nullptr;
  if (function == nullptr)
    fail<Unsupported>("the stand-in for cuBLAS needs OpenBLAS; install libopenblas0");
  return function;
}

/// To ten bits of fraction, ties to even.
float as_tf32(float value) {
  constexpr unsigned kDropped = 13;
  constexpr uint32_t kUnit = 1U << kDropped;
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t rounded = (bits + kUnit / 2 - 1 + (bits >> kDropped & 1)) & ~(kUnit - 1);
  return std::isfinite(value) ? std::bit_cast<float>(rounded) : value;
}

/// Each of the fast modes allows TF32, and that is what an H100 chooses, except for a vector.
bool uses_tf32(const Product& product) {
  const char* override = std::getenv("NVIDIA_TF32_OVERRIDE");
  const bool is_fast = product.compute == CUBLAS_COMPUTE_32F_FAST_16F ||
                       product.compute == CUBLAS_COMPUTE_32F_FAST_16BF ||
                       product.compute == CUBLAS_COMPUTE_32F_FAST_TF32;
  return is_fast && product.a.type == CUDA_R_32F && the_gpu().limits.compute_major >= 8 &&
         std::min({product.d.rows, product.d.columns, product.a.columns}) > 1 &&
         (override == nullptr || std::string_view(override) != "0");
}

bool is_half(cublasComputeType_t compute) {
  return compute == CUBLAS_COMPUTE_16F || compute == CUBLAS_COMPUTE_16F_PEDANTIC;
}

/// A matrix as OpenBLAS takes it: where it lies if possible, else as a converted copy.
template <class Number>
struct Factor {
  Factor(const Matrix& matrix, bool is_rounded) {
    const bool is_native =
        !is_rounded && matrix.type == (sizeof(Number) == sizeof(float) ? CUDA_R_32F : CUDA_R_64F);
    if (is_native && matrix.row_step == 1 && matrix.column_step >= matrix.rows) {
      leading = matrix.column_step;
    } else if (is_native && matrix.column_step == 1 && matrix.row_step >= matrix.columns) {
      leading = matrix.row_step;
      transpose = CblasTrans;
    } else {
      leading = matrix.rows;
      copy = matrix.read<Number>();
      if (is_rounded) std::ranges::transform(copy, copy.begin(), as_tf32);
    }
    values = copy.empty() ? reinterpret_cast<const Number*>(matrix.host()) : copy.data();
  }

  std::vector<Number> copy;
  const Number* values;
  int64_t leading;
  CBLAS_TRANSPOSE transpose = CblasNoTrans;
};

template <class Number>
void multiply_add(Number alpha, const Matrix& a, const Matrix& b, Number* sums,
                  bool in_tf32 = false) {
  constexpr bool kIsSingle = sizeof(Number) == sizeof(float);
  using Gemm = std::conditional_t<kIsSingle, decltype(cblas_sgemm), decltype(cblas_dgemm)>;
  static auto* const gemm =
      reinterpret_cast<Gemm*>(openblas_function(kIsSingle ? "cblas_sgemm" : "cblas_dgemm"));
  const Factor<Number> left(a, in_tf32);
  const Factor<Number> right(b, in_tf32);
  gemm(CblasColMajor, left.transpose, right.transpose, a.rows, b.columns, a.columns, alpha,
       left.values, left.leading, right.values, right.leading, 1, sums, a.rows);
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

template <class Number>
void compute(const Product& product, bool in_tf32) {
  const auto alpha = static_cast<Number>(product.alpha.value());
  const auto beta = static_cast<Number>(product.beta.value());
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
    } else if (has_terms) {
      multiply_add(alpha, product.a.member(i), product.b.member(i), values.data(), in_tf32);
    }
    apply_epilogue(product, i, values);
    d.write(values.data());
  }
}

}  // namespace

bool is_integer(cublasComputeType_t compute) {
  return compute == CUBLAS_COMPUTE_32I || compute == CUBLAS_COMPUTE_32I_PEDANTIC;
}

cudaDataType check_operands(cublasComputeType_t compute, const Matrix& a, const Matrix& b,
                            cudaDataType result) {
  constexpr int kWordBytes = 4;
  for (const cudaDataType type : {a.type, b.type, result}) bytes_of(type);
  const auto allow = [](bool holds) { require(holds, CUDA_ERROR_NOT_SUPPORTED); };
  allow(a.type == b.type);
  switch (compute) {
    case CUBLAS_COMPUTE_16F:
    case CUBLAS_COMPUTE_16F_PEDANTIC:
      allow(a.type == CUDA_R_16F && result == a.type);
      return result;
    case CUBLAS_COMPUTE_64F:
    case CUBLAS_COMPUTE_64F_PEDANTIC:
      allow(a.type == CUDA_R_64F && result == a.type);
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
      allow(a.type != CUDA_R_64F && a.type != CUDA_R_32I &&
            (result == CUDA_R_32F || (result == a.type && a.type != CUDA_R_8I)));
      return CUDA_R_32F;
    default: refuse(CUDA_ERROR_NOT_SUPPORTED);
  }
}

void enqueue_product(Stream& stream, const Product& product) {
  if (product.d.is_empty() || product.batch == 0) return;
  std::vector<Matrix> reads{product.alpha.place(), product.beta.place()};
  std::vector<Matrix> writes{product.d};
  if (!product.alpha.is_known_zero()) reads.insert(reads.end(), {product.a, product.b});
  if (product.beta.place().is_empty() && product.beta.value() != 0) reads.push_back(product.c);
  ((product.epilogue & kWritesBias) != 0 ? writes : reads).push_back(product.bias);
  ((product.epilogue & (kBackwardRelu | kBackwardGelu)) != 0 ? reads : writes)
      .push_back(product.auxiliary);
  const bool is_wide = product.d.type == CUDA_R_64F || is_integer(product.compute);
  enqueue_library_work(stream, reads, writes, product.batch, [=, in_tf32 = uses_tf32(product)] {
    is_wide ? compute<double>(product, false) : compute<float>(product, in_tf32);
  });
}

}  // namespace warpglass::api
