// cuBLAS's operations on matrices, which are stored column by column.

#include "api/blas/handle.h"
#include "api/blas/product.h"
#include "api/entry/binding.h"

namespace warpglass::api {
namespace {

using Address = CUdeviceptr;
using Type = cudaDataType;
using Transpose = cublasOperation_t;
using Compute = cublasComputeType_t;
using Stride = long long;

/// Stands for the stride of a batch that is given as an array of pointers.
constexpr Stride kPointerArray = INT64_MIN;

/// The matrix that is `rows` by `columns` once `transpose` has been applied to what is stored.
Matrix operand(const char* leading_name, Transpose transpose, int rows, int columns,
               Address address, Type type, int leading, Stride stride = 0) {
  require(transpose >= CUBLAS_OP_N && transpose <= CUBLAS_OP_C);
  require_at_least("a dimension", std::min(rows, columns), 0);
  const bool is_transposed = transpose != CUBLAS_OP_N;
  if (is_transposed) std::swap(rows, columns);
  require_at_least(leading_name, leading, std::max(rows, 1));
  const bool is_array = stride == kPointerArray;
  const Matrix stored{address, type, rows, columns, 1, leading, is_array ? 0 : stride, is_array};
  return is_transposed ? stored.transposed() : stored;
}

/// Every algorithm gives the same answer here.
void check_algorithm(int algorithm) {
  constexpr int kAutotune = 999;
  require(
      (algorithm >= CUBLAS_GEMM_DEFAULT && algorithm <= CUBLAS_GEMM_ALGO23) ||
      (algorithm >= CUBLAS_GEMM_DEFAULT_TENSOR_OP && algorithm <= CUBLAS_GEMM_ALGO15_TENSOR_OP) ||
      algorithm == kAutotune);
}

Compute effective(Compute compute, const BlasHandle& handle) {
  // C callers may still pass a data type here, as they did before cuBLAS 11.
  switch (int{compute}) {
    case CUDA_R_16F: return CUBLAS_COMPUTE_16F;
    case CUDA_R_64F: return CUBLAS_COMPUTE_64F;
    case CUDA_R_32I: return CUBLAS_COMPUTE_32I;
    case CUDA_R_32F:
    case CUBLAS_COMPUTE_32F: {
      const int mode = handle.math_mode & ~CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
      const bool is_fast = mode == CUBLAS_TENSOR_OP_MATH || mode == CUBLAS_TF32_TENSOR_OP_MATH;
      return is_fast ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
    }
    default: return compute;
  }
}

void gemm_strided(BlasHandle* given, Transpose transpose_a, Transpose transpose_b, int m, int n,
                  int k, const void* alpha, Address a, Type a_type, int lda, Stride a_stride,
                  Address b, Type b_type, int ldb, Stride b_stride, const void* beta, Address c,
                  Type c_type, int ldc, Stride c_stride, int batch, Compute compute,
                  int algorithm = CUBLAS_GEMM_DEFAULT) {
  const BlasHandle& handle = BlasHandles::get(given);
  require_at_least("batchCount", batch, 0);
  const Matrix left = operand("lda", transpose_a, m, k, a, a_type, lda, a_stride);
  const Matrix right = operand("ldb", transpose_b, k, n, b, b_type, ldb, b_stride);
  const Matrix result = operand("ldc", CUBLAS_OP_N, m, n, c, c_type, ldc, c_stride);
  check_algorithm(algorithm);
  if (result.is_empty() || batch == 0) return;
  compute = effective(compute, handle);
  const Type scale = check_operands(compute, left, right, c_type);
  require(c_type != CUDA_R_8I, CUDA_ERROR_NOT_SUPPORTED);
  if (is_integer(compute) && transpose_a != CUBLAS_OP_N && transpose_b != CUBLAS_OP_N)
    require((m | n | k) % 4 == 0, CUDA_ERROR_NOT_SUPPORTED);
  enqueue_product(handle.stream(), {left, right, result, result, handle.scalar(alpha, scale),
                                    handle.scalar(beta, scale), batch, compute});
}

void gemm_batched(BlasHandle* handle, Transpose transpose_a, Transpose transpose_b, int m, int n,
                  int k, const void* alpha, Address a, Type a_type, int lda, Address b, Type b_type,
                  int ldb, const void* beta, Address c, Type c_type, int ldc, int batch,
                  Compute compute, int algorithm = CUBLAS_GEMM_DEFAULT) {
  gemm_strided(handle, transpose_a, transpose_b, m, n, k, alpha, a, a_type, lda, kPointerArray, b,
               b_type, ldb, kPointerArray, beta, c, c_type, ldc, kPointerArray, batch, compute,
               algorithm);
}

void gemm(BlasHandle* handle, Transpose transpose_a, Transpose transpose_b, int m, int n, int k,
          const void* alpha, Address a, Type a_type, int lda, Address b, Type b_type, int ldb,
          const void* beta, Address c, Type c_type, int ldc, Compute compute,
          int algorithm = CUBLAS_GEMM_DEFAULT) {
  gemm_strided(handle, transpose_a, transpose_b, m, n, k, alpha, a, a_type, lda, 0, b, b_type, ldb,
               0, beta, c, c_type, ldc, 0, 1, compute, algorithm);
}

void gemm_in_float(BlasHandle* handle, Transpose transpose_a, Transpose transpose_b, int m, int n,
                   int k, const void* alpha, Address a, Type a_type, int lda, Address b,
                   Type b_type, int ldb, const void* beta, Address c, Type c_type, int ldc) {
  gemm(handle, transpose_a, transpose_b, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c,
       c_type, ldc, CUBLAS_COMPUTE_32F);
}

template <Type kType, Compute kCompute>
struct Typed {
  static void strided(BlasHandle* handle, Transpose transpose_a, Transpose transpose_b, int m,
                      int n, int k, const void* alpha, Address a, int lda, Stride a_stride,
                      Address b, int ldb, Stride b_stride, const void* beta, Address c, int ldc,
                      Stride c_stride, int batch) {
    gemm_strided(handle, transpose_a, transpose_b, m, n, k, alpha, a, kType, lda, a_stride, b,
                 kType, ldb, b_stride, beta, c, kType, ldc, c_stride, batch, kCompute);
  }

  static void batched(BlasHandle* handle, Transpose transpose_a, Transpose transpose_b, int m,
                      int n, int k, const void* alpha, Address a, int lda, Address b, int ldb,
                      const void* beta, Address c, int ldc, int batch) {
    gemm_batched(handle, transpose_a, transpose_b, m, n, k, alpha, a, kType, lda, b, kType, ldb,
                 beta, c, kType, ldc, batch, kCompute);
  }

  static void plain(BlasHandle* handle, Transpose transpose_a, Transpose transpose_b, int m, int n,
                    int k, const void* alpha, Address a, int lda, Address b, int ldb,
                    const void* beta, Address c, int ldc) {
    strided(handle, transpose_a, transpose_b, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0,
            1);
  }

  static void gemv(BlasHandle* given, Transpose transpose, int m, int n, const void* alpha,
                   Address a, int lda, Address x, int x_step, const void* beta, Address y,
                   int y_step) {
    const BlasHandle& handle = BlasHandles::get(given);
    if (n == 1 && lda > 0) lda = std::max(lda, m);
    if (transpose != CUBLAS_OP_N) std::swap(m, n);
    const Matrix matrix = operand("lda", transpose, m, n, a, kType, lda);
    require(y_step != 0 || m == 1);
    if (matrix.is_empty()) return;
    const Matrix result = Matrix::vector(y, kType, m, y_step);
    enqueue_product(handle.stream(), {matrix, Matrix::vector(x, kType, n, x_step), result, result,
                                      handle.scalar(alpha, kType), handle.scalar(beta, kType)});
  }

  static void ger(BlasHandle* given, int m, int n, const void* alpha, Address x, int x_step,
                  Address y, int y_step, Address a, int lda) {
    const BlasHandle& handle = BlasHandles::get(given);
    const Matrix result = operand("lda", CUBLAS_OP_N, m, n, a, kType, lda);
    require(x_step != 0 && y_step != 0);
    enqueue_product(handle.stream(), {Matrix::vector(x, kType, m, x_step),
                                      Matrix::vector(y, kType, n, y_step).transposed(), result,
                                      result, handle.scalar(alpha, kType), Scalar(1)});
  }

  static void geam(BlasHandle* given, Transpose transpose_a, Transpose transpose_b, int m, int n,
                   const void* alpha, Address a, int lda, const void* beta, Address b, int ldb,
                   Address c, int ldc) {
    const BlasHandle& handle = BlasHandles::get(given);
    const std::array terms{
        std::pair(handle.scalar(alpha, kType), operand("lda", transpose_a, m, n, a, kType, lda)),
        std::pair(handle.scalar(beta, kType), operand("ldb", transpose_b, m, n, b, kType, ldb))};
    const Matrix result = operand("ldc", CUBLAS_OP_N, m, n, c, kType, ldc);
    // In place, each element must stay where it is.
    require(result.is_empty() || a != c || (transpose_a == CUBLAS_OP_N && lda == ldc));
    require(result.is_empty() || b != c || (transpose_b == CUBLAS_OP_N && ldb == ldc));
    std::vector<Matrix> reads;
    reads.reserve(terms.size());
    for (const auto& [factor, term] : terms) {
      reads.push_back(factor.place().is_empty() && factor.value() != 0 ? term : factor.place());
    }
    enqueue_library_work(handle.stream(), reads, {result}, 1, [=] {
      const bool has_terms = terms[0].first.value() != 0 || terms[1].first.value() != 0;
      std::vector<double> sums(result.rows * result.columns, has_terms ? -0.0 : 0.0);
      for (const auto& [factor, term] : terms) {
        const double by = factor.value();
        if (by == 0) continue;
        const std::vector<double> values = term.template read<double>();
        for (size_t i = 0; i < sums.size(); ++i) sums[i] += by * values[i];
      }
      result.write(sums.data());
    });
  }
};

using Half = Typed<CUDA_R_16F, CUBLAS_COMPUTE_16F>;
using Single = Typed<CUDA_R_32F, CUBLAS_COMPUTE_32F>;
using Double = Typed<CUDA_R_64F, CUBLAS_COMPUTE_64F>;

const Bindings kBindings{
    bind<gemm>("cublasGemmEx"),
    bind<gemm_batched>("cublasGemmBatchedEx"),
    bind<gemm_strided>("cublasGemmStridedBatchedEx"),
    bind<gemm_in_float>(API(cublasSgemmEx)),
    bind<Half::plain>(API(cublasHgemm)),
    bind<Half::batched>(API(cublasHgemmBatched)),
    bind<Half::strided>(API(cublasHgemmStridedBatched)),
    bind<Single::plain>(API(cublasSgemm)),
    bind<Single::batched>(API(cublasSgemmBatched)),
    bind<Single::strided>(API(cublasSgemmStridedBatched)),
    bind<Single::gemv>(API(cublasSgemv)),
    bind<Single::ger>(API(cublasSger)),
    bind<Single::geam>(API(cublasSgeam)),
    bind<Double::plain>(API(cublasDgemm)),
    bind<Double::batched>(API(cublasDgemmBatched)),
    bind<Double::strided>(API(cublasDgemmStridedBatched)),
    bind<Double::gemv>(API(cublasDgemv)),
    bind<Double::ger>(API(cublasDger)),
    bind<Double::geam>(API(cublasDgeam)),
};

}  // namespace
}  // namespace warpglass::api
