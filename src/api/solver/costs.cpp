#include "api/solver/costs.h"

#include <algorithm>

namespace warpglass::api::solver {
namespace {

Sweep factoring(const Matrix& a, double multiply_adds, int kernels_per_column,
                int reads_per_column = 0) {
  return {.depth = std::min(a.rows, a.columns),
          .rows = a.rows,
          .columns = a.columns,
          .multiply_adds = multiply_adds,
          .kernels_per_column = kernels_per_column,
          .reads_per_column = reads_per_column};
}

Sweep substituting(int64_t order, int64_t sides) {
  return {.depth = order, .rows = order, .columns = sides, .keeps_columns = true};
}

Sweep reflecting(int64_t count, int64_t length, int64_t vectors) {
  return {.depth = std::min(count, length),
          .rows = length,
          .columns = vectors,
          .keeps_columns = true,
          .multiply_adds = 2};
}

}  // namespace

Sweeps cost_of_lu(const Matrix& a) { return {factoring(a, 1, 1)}; }
Sweeps cost_of_cholesky(const Matrix& a) { return {factoring(a, 0.5, 0)}; }
Sweeps cost_of_ldl(const Matrix& a) { return {factoring(a, 0.5, 1)}; }
Sweeps cost_of_qr(const Matrix& a) { return {factoring(a, 2, 2)}; }

Sweeps cost_of_solve(const Matrix& b) {
  return {substituting(b.rows, b.columns), substituting(b.rows, b.columns)};
}

Sweeps cost_of_reflecting(int64_t count, int64_t length, int64_t vectors) {
  return {reflecting(count, length, vectors)};
}

Sweeps cost_of_least_squares(const Matrix& a, const Matrix& b) {
  return {cost_of_qr(a).front(), reflecting(a.columns, a.rows, b.columns),
          substituting(a.columns, b.columns)};
}

/// To a tridiagonal matrix. Its vectors are found by products, and then reflected back.
Sweeps cost_of_hermitian(const Matrix& a, bool finds_vectors) {
  const Sweep back = reflecting(a.rows, a.rows, finds_vectors ? a.rows : 0);
  return {factoring(a, 2, 3, 1), back, back};
}

/// To Hessenberg's form, and then the QR iteration: 10 n^3 operations in all, or 25 with vectors.
Sweeps cost_of_general(const Matrix& a, bool finds_vectors) {
  return {factoring(a, 5, 3, 1), factoring(a, finds_vectors ? 32.5 : 10, 12)};
}

/// To a bidiagonal matrix, and then as for a Hermitian one on each side.
Sweeps cost_of_singular(const Matrix& a, const Matrix& u, const Matrix& vh) {
  const int64_t rank = std::min(a.rows, a.columns);
  const Sweep left = reflecting(rank, a.rows, u.is_empty() ? 0 : u.columns);
  const Sweep right = reflecting(rank, a.columns, vh.is_empty() ? 0 : vh.rows);
  return {factoring(a, 4, 6, 2), left, left, right, right};
}

}  // namespace warpglass::api::solver
