#pragma once

#include "api/blas/sweep.h"

// The sweeps of LAPACK's blocked algorithms, from which a solver's time is estimated.

namespace warpglass::api::solver {

using Sweeps = std::vector<Sweep>;

Sweeps cost_of_lu(const Matrix& a);
Sweeps cost_of_cholesky(const Matrix& a);
Sweeps cost_of_ldl(const Matrix& a);
Sweeps cost_of_qr(const Matrix& a);
/// Forwards and back through two triangles.
Sweeps cost_of_solve(const Matrix& b);
/// Of applying `count` reflectors of `length` elements to so many vectors.
Sweeps cost_of_reflecting(int64_t count, int64_t length, int64_t vectors);
Sweeps cost_of_least_squares(const Matrix& a, const Matrix& b);
Sweeps cost_of_hermitian(const Matrix& a, bool finds_vectors);
Sweeps cost_of_general(const Matrix& a, bool finds_vectors);
Sweeps cost_of_singular(const Matrix& a, const Matrix& u, const Matrix& vh);

}  // namespace warpglass::api::solver
