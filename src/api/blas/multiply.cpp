// cuBLAS's operations on general matrices, which are stored column by column.

#include "api/blas/handle.h"
#include "api/blas/product.h"
#include "api/entry/binding.h"

namespace warpglass::api {
namespace {

using Transpose = cublasOperation_t;
using Compute = cublasComputeType_t;

/// Stands for the stride of a batch that is given as an array of pointers.
constexpr Stride kPointerArray = INT64_MIN;

Matrix in_batch(const Matrix& matrix, Stride stride) {
  return stride == kPointerArray ? matrix.through_pointers() : matrix.batched(stride);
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
    case CUDA_C_64F:
    case CUDA_R_64F: return CUBLAS_COMPUTE_64F;
    case CUDA_R_32I: return CUBLAS_COMPUTE_32I;
    case CUDA_C_32F:
    case CUDA_R_32F:
    case CUBLAS_COMPUTE_32F: {
      const int mode = handle.math_mode & ~CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
      const bool is_fast = mode == CUBLAS_TENSOR_OP_MATH || mode == CUBLAS_TF32_TENSOR_OP_MATH;
      return is_fast ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
    }
    default: return compute;
  }
}

void gemm_strided(BlasHandle* given, Transpose transpose_a, Transpose transpose_b, Size m, Size n,
                  Size k, const void* alpha, Address a, Type a_type, Size lda, Stride a_stride,
                  Address b, Type b_type, Size ldb, Stride b_stride, const void* beta, Address c,
                  Type c_type, Size ldc, Stride c_stride, Size batch, Compute compute,
                  int algorithm = CUBLAS_GEMM_DEFAULT) {
  const BlasHandle& handle = BlasHandles::get(given);
  require_at_least("batchCount", batch, 0);
  const Matrix left = in_batch(operand("lda", transpose_a, m, k, a, a_type, lda), a_stride);
  const Matrix right = in_batch(operand("ldb", transpose_b, k, n, b, b_type, ldb), b_stride);
  const Matrix result = in_batch(Matrix::stored(c, c_type, m, n, ldc, "ldc"), c_stride);
  check_algorithm(algorithm);
  if (result.is_empty() || batch == 0) return;
  compute = effective(compute, handle);
  allow(c_type != CUDA_R_8I && !is_fp8(a_type));
  const Type scale = check_operands(compute, left, right, c_type);
  if (is_integer(compute) && transpose_a != CUBLAS_OP_N && transpose_b != CUBLAS_OP_N)
    allow((m | n | k) % 4 == 0);
  enqueue_product(handle.stream(), {left, right, result, result, handle.scalar(alpha, scale),
                                    handle.scalar(beta, scale), batch, compute});
}

void gemm_batched(BlasHandle* handle, Transpose transpose_a, Transpose transpose_b, Size m, Size n,
                  Size k, const void* alpha, Address a, Type a_type, Size lda, Address b,
                  Type b_type, Size ldb, const void* beta, Address c, Type c_type, Size ldc,
                  Size batch, Compute compute, int algorithm = CUBLAS_GEMM_DEFAULT) {
  gemm_strided(handle, transpose_a, transpose_b, m, n, k, alpha, a, a_type, lda, kPointerArray, b,
               b_type, ldb, kPointerArray, beta, c, c_type, ldc, kPointerArray, batch, compute,
               algorithm);
}

void gemm(BlasHandle* handle, Transpose transpose_a, Transpose transpose_b, Size m, Size n, Size k,
          const void* alpha, Address a, Type a_type, Size lda, Address b, Type b_type, Size ldb,
          const void* beta, Address c, Type c_type, Size ldc, Compute compute,
          int algorithm = CUBLAS_GEMM_DEFAULT) {
  gemm_strided(handle, transpose_a, transpose_b, m, n, k, alpha, a, a_type, lda, 0, b, b_type, ldb,
               0, beta, c, c_type, ldc, 0, 1, compute, algorithm);
}

void gemm_in_float(BlasHandle* handle, Transpose transpose_a, Transpose transpose_b, Size m, Size n,
                   Size k, const void* alpha, Address a, Type a_type, Size lda, Address b,
                   Type b_type, Size ldb, const void* beta, Address c, Type c_type, Size ldc) {
  gemm(handle, transpose_a, transpose_b, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c,
       c_type, ldc, CUBLAS_COMPUTE_32F);
}

void typed_strided(BlasHandle* handle, Transpose transpose_a, Transpose transpose_b, Size m, Size n,
                   Size k, const void* alpha, Address a, Size lda, Stride a_stride, Address b,
                   Size ldb, Stride b_stride, const void* beta, Address c, Size ldc,
                   Stride c_stride, Size batch) {
  const Type type = type_of_call();
  gemm_strided(handle, transpose_a, transpose_b, m, n, k, alpha, a, type, lda, a_stride, b, type,
               ldb, b_stride, beta, c, type, ldc, c_stride, batch, static_cast<Compute>(type));
}

void typed_batched(BlasHandle* handle, Transpose transpose_a, Transpose transpose_b, Size m, Size n,
                   Size k, const void* alpha, Address a, Size lda, Address b, Size ldb,
                   const void* beta, Address c, Size ldc, Size batch) {
  typed_strided(handle, transpose_a, transpose_b, m, n, k, alpha, a, lda, kPointerArray, b, ldb,
                kPointerArray, beta, c, ldc, kPointerArray, batch);
}

void typed_gemm(BlasHandle* handle, Transpose transpose_a, Transpose transpose_b, Size m, Size n,
                Size k, const void* alpha, Address a, Size lda, Address b, Size ldb,
                const void* beta, Address c, Size ldc) {
  typed_strided(handle, transpose_a, transpose_b, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c,
                ldc, 0, 1);
}

void gemv_strided(BlasHandle* given, Transpose transpose, Size m, Size n, const void* alpha,
                  Address a, Size lda, Stride a_stride, Address x, Size x_step, Stride x_stride,
                  const void* beta, Address y, Size y_step, Stride y_stride, Size batch) {
  const BlasHandle& handle = BlasHandles::get(given);
  const Type type = type_of_call();
  if (n == 1 && lda > 0) lda = std::max(lda, m);
  if (transpose != CUBLAS_OP_N) std::swap(m, n);
  const Matrix matrix = operand("lda", transpose, m, n, a, type, lda).batched(a_stride);
  require((y_step != 0 || m == 1) && batch >= 0);
  if (matrix.is_empty()) return;
  const Matrix result = Matrix::vector(y, type, m, y_step).batched(y_stride);
  enqueue_product(handle.stream(),
                  {matrix, Matrix::vector(x, type, n, x_step).batched(x_stride), result, result,
                   handle.scalar(alpha, type), handle.scalar(beta, type), batch});
}

void gemv(BlasHandle* handle, Transpose transpose, Size m, Size n, const void* alpha, Address a,
          Size lda, Address x, Size x_step, const void* beta, Address y, Size y_step) {
  gemv_strided(handle, transpose, m, n, alpha, a, lda, 0, x, x_step, 0, beta, y, y_step, 0, 1);
}

template <bool kConjugates>
void ger(BlasHandle* given, Size m, Size n, const void* alpha, Address x, Size x_step, Address y,
         Size y_step, Address a, Size lda) {
  const BlasHandle& handle = BlasHandles::get(given);
  const Type type = type_of_call();
  const Matrix result = Matrix::stored(a, type, m, n, lda);
  require(x_step != 0 && y_step != 0);
  Matrix row = Matrix::vector(y, type, n, y_step).transposed();
  row.is_conjugated = kConjugates;
  enqueue_product(handle.stream(), {Matrix::vector(x, type, m, x_step), row, result, result,
                                    handle.scalar(alpha, type), Scalar(1)});
}

template <class Number>
void add_terms(const std::array<std::pair<Scalar, Matrix>, 2>& terms, const Matrix& result) {
  const bool has_terms = terms[0].first.complex() != 0.0 || terms[1].first.complex() != 0.0;
  std::vector<Number> sums(result.size(), has_terms ? -Number() : Number());
  for (const auto& [factor, term] : terms) {
    if (factor.complex() == 0.0) continue;
    const auto by = as<Number>(factor);
    const std::vector<Number> values = term.template read<Number>();
    for (size_t i = 0; i < sums.size(); ++i) sums[i] += by * values[i];
  }
  result.write(sums.data());
}

void geam(BlasHandle* given, Transpose transpose_a, Transpose transpose_b, Size m, Size n,
          const void* alpha, Address a, Size lda, const void* beta, Address b, Size ldb, Address c,
          Size ldc) {
  const BlasHandle& handle = BlasHandles::get(given);
  const Type type = type_of_call();
  const std::array terms{
      std::pair(handle.scalar(alpha, type), operand("lda", transpose_a, m, n, a, type, lda)),
      std::pair(handle.scalar(beta, type), operand("ldb", transpose_b, m, n, b, type, ldb))};
  const Matrix result = Matrix::stored(c, type, m, n, ldc, "ldc");
  // In place, each element must stay where it is.
  require(result.is_empty() || a != c || (transpose_a == CUBLAS_OP_N && lda == ldc));
  require(result.is_empty() || b != c || (transpose_b == CUBLAS_OP_N && ldb == ldc));
  LibraryWork work{.writes = {result}};
  for (const auto& [factor, term] : terms)
    work.reads.push_back(factor.is_known_nonzero() ? term : factor.place());
  enqueue_library_work(handle.stream(), work, [=] {
    is_complex(type) ? add_terms<Complex>(terms, result) : add_terms<double>(terms, result);
  });
}

void dgmm(BlasHandle* handle, cublasSideMode_t side, Size m, Size n, Address a, Size lda, Address x,
          Size x_step, Address c, Size ldc) {
  const Type type = type_of_call();
  const bool scales_rows = side == CUBLAS_SIDE_LEFT;
  const Matrix matrix = Matrix::stored(a, type, m, n, lda);
  const Matrix diagonal = Matrix::vector(x, type, scales_rows ? m : n, x_step);
  const Matrix result = Matrix::stored(c, type, m, n, ldc, "ldc");
  enqueue_library_work(BlasHandles::get(handle).stream(), {{matrix, diagonal}, {result}}, [=] {
    auto values = matrix.read<Complex>();
    const auto factors = diagonal.read<Complex>();
    for (size_t i = 0; i < values.size(); ++i) values[i] *= factors[scales_rows ? i % m : i / m];
    result.write(values.data());
  });
}

const Bindings kBindings{
    bind_sized<gemm>("cublasGemmEx{,_64}"),
    bind_sized<gemm_batched>("cublasGemmBatchedEx{,_64}"),
    bind_sized<gemm_strided>("cublasGemmStridedBatchedEx{,_64}"),
    bind_sized<gemm_in_float>("cublas{S,C}gemmEx{,_64}"),
    bind_sized<typed_gemm>("cublas{S,D,C,Z}gemm_v2{,_64}", "cublas{Hgemm,Cgemm3m,Zgemm3m}{,_64}"),
    bind_sized<typed_batched>("cublas{H,S,D,C,Z}gemmBatched{,_64}"),
    bind_sized<typed_strided>("cublas{H,S,D,C,Z}gemmStridedBatched{,_64}"),
    bind_sized<gemv>("cublas{S,D,C,Z}gemv_v2{,_64}"),
    bind_sized<gemv_strided>("cublas{S,D,C,Z}gemvStridedBatched{,_64}"),
    bind_sized<ger<false>>("cublas{Sger,Dger,Cgeru,Zgeru}_v2{,_64}"),
    bind_sized<ger<true>>("cublas{C,Z}gerc_v2{,_64}"),
    bind_sized<geam>("cublas{S,D,C,Z}geam{,_64}"),
    bind_sized<dgmm>("cublas{S,D,C,Z}dgmm{,_64}"),
};

}  // namespace
}  // namespace warpglass::api
