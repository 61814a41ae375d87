// cuBLAS's factorisations, of batches that are given as arrays of pointers.

#include "api/blas/dense.h"
#include "api/blas/handle.h"
#include "api/entry/binding.h"
#include "api/solver/solver.h"

namespace warpglass::api::solver {
namespace {

Queue queue_of(BlasHandle* handle, int batch) { return {BlasHandles::get(handle).stream(), batch}; }

Matrix matrices(Address pointers, int rows, int columns, int leading) {
  return Matrix::stored(pointers, type_of_call(), rows, columns, leading, "a leading dimension")
      .through_pointers();
}

Matrix pivots_at(Address address, int n) {
  return Matrix::vector(address, CUDA_R_32I, address != 0 ? n : 0).batched(n);
}

void getrf(BlasHandle* handle, int n, Address a, int lda, Address pivots, Address info, int batch) {
  factor_lu(queue_of(handle, batch), matrices(a, n, n, lda), pivots_at(pivots, n),
            statuses_at(info), is_complex(type_of_call()));
}

void getrs(BlasHandle* handle, int transpose, int n, int sides, Address a, int lda, Address pivots,
           Address b, int ldb, int* info, int batch) {
  at(info) = 0;
  solve_lu(queue_of(handle, batch), transpose_letter(transpose), matrices(a, n, n, lda),
           pivots_at(pivots, n), matrices(b, n, sides, ldb), {});
}

void getri(BlasHandle* handle, int n, Address a, int lda, Address pivots, Address c, int ldc,
           Address info, int batch) {
  invert_lu(queue_of(handle, batch), matrices(a, n, n, lda), pivots_at(pivots, n),
            matrices(c, n, n, ldc), statuses_at(info));
}

void geqrf(BlasHandle* handle, int m, int n, Address a, int lda, Address tau, int* info,
           int batch) {
  at(info) = 0;
  factor_qr(queue_of(handle, batch), matrices(a, m, n, lda),
            Matrix::vector(tau, type_of_call(), std::min(m, n)).through_pointers(), {});
}

void gels(BlasHandle* handle, int transpose, int m, int n, int sides, Address a, int lda, Address c,
          int ldc, int* info, Address statuses, int batch) {
  at(info) = 0;
  allow(transpose == CUBLAS_OP_N && m >= n);
  solve_least_squares(queue_of(handle, batch), matrices(a, m, n, lda), matrices(c, m, sides, ldc),
                      statuses_at(statuses));
}

const Bindings kBindings{
    bind<getrf>("cublas{S,D,C,Z}getrfBatched"), bind<getrs>("cublas{S,D,C,Z}getrsBatched"),
    bind<getri>("cublas{S,D,C,Z}getriBatched"), bind<geqrf>("cublas{S,D,C,Z}geqrfBatched"),
    bind<gels>("cublas{S,D,C,Z}gelsBatched"),
};

}  // namespace
}  // namespace warpglass::api::solver
