// cuBLAS's operations on triangular, symmetric and Hermitian matrices.

#include "api/blas/dense.h"
#include "api/blas/handle.h"
#include "api/blas/product.h"
#include "api/blas/sweep.h"
#include "api/entry/binding.h"

namespace warpglass::api {
namespace {

struct Triangle {
  char side;
  char triangle;
  char transpose;
  char diagonal;

  Triangle(int side, int triangle, int transpose, int diagonal)
      : side(side_letter(side)),
        triangle(triangle_letter(triangle)),
        transpose(transpose_letter(transpose)),
        diagonal(diagonal_letter(diagonal)) {}
  Matrix at(Address address, Size m, Size n, Size leading) const {
    const Size order = side == 'L' ? m : n;
    return Matrix::stored(address, type_of_call(), order, order, leading).in_part();
  }
};

void apply_triangle(bool solves, const BlasHandle& handle, Triangle form, const Scalar& alpha,
                    const Matrix& a, const Matrix& b, const Matrix& result, Size batch = 1) {
  require_at_least("batchCount", batch, 0);
  if (b.is_empty()) return;
  LibraryWork work{.reads = {a, b, alpha.place()},
                   .writes = {result},
                   .batch = batch,
                   .steps = {plain_product(a.type, b.rows, b.columns, (a.rows + 1) / 2)}};
  if (solves) {
    const Sweep substitution{
        .depth = a.rows, .rows = a.rows, .columns = b.size() / a.rows, .keeps_columns = true};
    work.steps = steps_of({substitution}, a.type, batch);
    work.estimate = Estimate::Rough;
  }
  enqueue_library_work(handle.stream(), work, [=] {
    for (Size i = 0; i < batch; ++i) {
      Dense values(b.member(i));
      call_fortran(solves ? "ztrsm_" : "ztrmm_", form.side, form.triangle, form.transpose,
                   form.diagonal, values.rows, values.columns, alpha.complex(), Dense(a.member(i)),
                   static_cast<int>(a.rows), values, values.rows);
      values.store(result.member(i));
    }
  });
}

void trsm(BlasHandle* given, int side, int triangle, int transpose, int diagonal, Size m, Size n,
          const void* alpha, Address a, Size lda, Address b, Size ldb) {
  const BlasHandle& handle = BlasHandles::get(given);
  const Triangle form(side, triangle, transpose, diagonal);
  const Matrix values = Matrix::stored(b, type_of_call(), m, n, ldb, "ldb");
  apply_triangle(true, handle, form, handle.scalar(alpha, values.type), form.at(a, m, n, lda),
                 values, values);
}

void trsm_batched(BlasHandle* given, int side, int triangle, int transpose, int diagonal, Size m,
                  Size n, const void* alpha, Address a, Size lda, Address b, Size ldb, Size batch) {
  const BlasHandle& handle = BlasHandles::get(given);
  const Triangle form(side, triangle, transpose, diagonal);
  const Matrix values = Matrix::stored(b, type_of_call(), m, n, ldb, "ldb").through_pointers();
  apply_triangle(true, handle, form, handle.scalar(alpha, values.type),
                 form.at(a, m, n, lda).through_pointers(), values, values, batch);
}

void trmm(BlasHandle* given, int side, int triangle, int transpose, int diagonal, Size m, Size n,
          const void* alpha, Address a, Size lda, Address b, Size ldb, Address c, Size ldc) {
  const BlasHandle& handle = BlasHandles::get(given);
  const Triangle form(side, triangle, transpose, diagonal);
  const Type type = type_of_call();
  apply_triangle(false, handle, form, handle.scalar(alpha, type), form.at(a, m, n, lda),
                 Matrix::stored(b, type, m, n, ldb, "ldb"),
                 Matrix::stored(c, type, m, n, ldc, "ldc"));
}

template <bool kSolves>
void triangle_on_vector(BlasHandle* handle, int triangle, int transpose, int diagonal, Size n,
                        Address a, Size lda, Address x, Size step) {
  const Triangle form(CUBLAS_SIDE_LEFT, triangle, transpose, diagonal);
  require(step != 0);
  const Matrix vector = Matrix::vector(x, type_of_call(), n, step);
  apply_triangle(kSolves, BlasHandles::get(handle), form, Scalar(1), form.at(a, n, 1, lda), vector,
                 vector);
}

void multiply_symmetric(const char* routine, const BlasHandle& handle, Triangle form,
                        const void* alpha, const Matrix& a, const Matrix& b, const void* beta,
                        const Matrix& c) {
  if (c.is_empty()) return;
  const Scalar factor = handle.scalar(alpha, a.type);
  const Scalar kept = handle.scalar(beta, a.type);
  const LibraryWork work{
      .reads = {a, b, factor.place(), kept.is_known_nonzero() ? c : kept.place()},
      .writes = {c},
      .steps = {plain_product(a.type, c.rows, c.columns, a.rows)}};
  enqueue_library_work(handle.stream(), work, [=] {
    Dense sums(c);
    call_fortran(routine, form.side, form.triangle, sums.rows, sums.columns, factor.complex(),
                 Dense(a), static_cast<int>(a.rows), Dense(b), sums.rows, kept.complex(), sums,
                 sums.rows);
    sums.store(c);
  });
}

template <bool kIsHermitian>
void symm(BlasHandle* handle, int side, int triangle, Size m, Size n, const void* alpha, Address a,
          Size lda, Address b, Size ldb, const void* beta, Address c, Size ldc) {
  const Triangle form(side, triangle, 0, 0);
  multiply_symmetric(kIsHermitian ? "zhemm_" : "zsymm_", BlasHandles::get(handle), form, alpha,
                     form.at(a, m, n, lda), Matrix::stored(b, type_of_call(), m, n, ldb, "ldb"),
                     beta, Matrix::stored(c, type_of_call(), m, n, ldc, "ldc"));
}

template <bool kIsHermitian>
void symv(BlasHandle* handle, int triangle, Size n, const void* alpha, Address a, Size lda,
          Address x, Size x_step, const void* beta, Address y, Size y_step) {
  const Triangle form(CUBLAS_SIDE_LEFT, triangle, 0, 0);
  require(x_step != 0 && y_step != 0);
  multiply_symmetric(kIsHermitian ? "zhemm_" : "zsymm_", BlasHandles::get(handle), form, alpha,
                     form.at(a, n, 1, lda), Matrix::vector(x, type_of_call(), n, x_step), beta,
                     Matrix::vector(y, type_of_call(), n, y_step));
}

template <bool kIsHermitian>
void syrk(BlasHandle* given, int fill, cublasOperation_t transpose, Size n, Size k,
          const void* alpha, Address a, Size lda, const void* beta, Address c, Size ldc) {
  const BlasHandle& handle = BlasHandles::get(given);
  const Type type = type_of_call();
  const char triangle = triangle_letter(fill);
  const Matrix tall = operand("lda", transpose, n, k, a, type, lda);
  const Matrix result = Matrix::stored(c, type, n, n, ldc, "ldc");
  if (n == 0) return;
  const Scalar factor = handle.scalar(alpha, kIsHermitian ? real_part_of(type) : type);
  const Scalar kept = handle.scalar(beta, kIsHermitian ? real_part_of(type) : type);
  const LibraryWork work{
      .reads = {tall, factor.place(), kept.is_known_nonzero() ? result.in_part() : kept.place()},
      .writes = {result},
      .steps = {plain_product(type, n, (n + 1) / 2, k)}};
  enqueue_library_work(handle.stream(), work, [=] {
    Dense sums(result);
    call_fortran(kIsHermitian ? "zherk_" : "zsyrk_", triangle, 'N', sums.rows, static_cast<int>(k),
                 factor.complex(), Dense(tall), sums.rows, kept.complex(), sums, sums.rows);
    sums.store_triangle(result, triangle);
  });
}

const Bindings kBindings{
    bind_sized<trsm>("cublas{S,D,C,Z}trsm_v2{,_64}"),
    bind_sized<trsm_batched>("cublas{S,D,C,Z}trsmBatched{,_64}"),
    bind_sized<trmm>("cublas{S,D,C,Z}trmm_v2{,_64}"),
    bind_sized<triangle_on_vector<true>>("cublas{S,D,C,Z}trsv_v2{,_64}"),
    bind_sized<triangle_on_vector<false>>("cublas{S,D,C,Z}trmv_v2{,_64}"),
    bind_sized<symm<false>>("cublas{S,D,C,Z}symm_v2{,_64}"),
    bind_sized<symm<true>>("cublas{C,Z}hemm_v2{,_64}"),
    bind_sized<symv<false>>("cublas{S,D,C,Z}symv_v2{,_64}"),
    bind_sized<symv<true>>("cublas{C,Z}hemv_v2{,_64}"),
    bind_sized<syrk<false>>("cublas{S,D,C,Z}syrk_v2{,_64}"),
    bind_sized<syrk<true>>("cublas{C,Z}herk_v2{,_64}"),
};

}  // namespace
}  // namespace warpglass::api
