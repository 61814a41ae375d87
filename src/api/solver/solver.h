#pragma once

#include "api/blas/matrix.h"

// Dense factorisations, as cuSOLVER and cuBLAS's batched functions offer them. The arguments mean
// what LAPACK's do. Each matrix may be a batch, and `info` may be empty.

namespace warpglass::api::solver {

struct Queue {
  Stream& stream;
  int64_t batch = 1;
};

/// One status for each of a batch; empty if the address is null.
Matrix statuses_at(Address address);

/// With no `pivots`, it does not pivot. cuBLAS chooses a complex pivot by its modulus, and
/// cuSOLVER, like LAPACK, by the sum of its parts' magnitudes.
void factor_lu(Queue queue, const Matrix& a, const Matrix& pivots, const Matrix& info,
               bool pivots_by_modulus = false);
void solve_lu(Queue queue, char transpose, const Matrix& a, const Matrix& pivots, const Matrix& b,
              const Matrix& info);
void invert_lu(Queue queue, const Matrix& a, const Matrix& pivots, const Matrix& inverse,
               const Matrix& info);
void factor_cholesky(Queue queue, char triangle, const Matrix& a, const Matrix& info);
void solve_cholesky(Queue queue, char triangle, const Matrix& a, const Matrix& b,
                    const Matrix& info);
void factor_symmetric(Queue queue, char triangle, const Matrix& a, const Matrix& pivots,
                      const Matrix& info);
void solve_symmetric(Queue queue, char triangle, const Matrix& a, const Matrix& pivots,
                     const Matrix& b, const Matrix& info);
void factor_qr(Queue queue, const Matrix& a, const Matrix& tau, const Matrix& info);
void form_q(Queue queue, const Matrix& a, const Matrix& tau, const Matrix& info);
void multiply_by_q(Queue queue, char side, char transpose, const Matrix& a, const Matrix& tau,
                   const Matrix& c, const Matrix& info);
void solve_least_squares(Queue queue, const Matrix& a, const Matrix& b, const Matrix& info);

void decompose_hermitian(Queue queue, bool finds_vectors, char triangle, const Matrix& a,
                         const Matrix& values, const Matrix& info);
void decompose_general(Queue queue, const Matrix& a, const Matrix& values, const Matrix& vectors,
                       const Matrix& info);
/// As many leading values and vectors are written as there is room for. `vh` is the adjoint of V.
void decompose_singular(Queue queue, const Matrix& a, const Matrix& values, const Matrix& u,
                        const Matrix& vh, const Matrix& info);

}  // namespace warpglass::api::solver
