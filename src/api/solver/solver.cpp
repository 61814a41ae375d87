#include "api/solver/solver.h"

#include <algorithm>
#include <numeric>

#include "api/blas/dense.h"
#include "api/solver/costs.h"

namespace warpglass::api::solver {
namespace {

/// `solve` takes the number of a member of the batch and returns its status.
void enqueue_solver(Queue queue, const Sweeps& cost, std::vector<Matrix> reads,
                    std::vector<Matrix> writes, const Matrix& info,
                    std::function<int64_t(int64_t)> solve) {
  require_at_least("batchSize", queue.batch, 0);
  writes.push_back(info);
  const Type type = reads.front().type;
  const LibraryWork work{.reads = std::move(reads),
                         .writes = std::move(writes),
                         .batch = queue.batch,
                         .steps = steps_of(cost, type, queue.batch),
                         .estimate = Estimate::Rough};
  enqueue_library_work(queue.stream, work, [info, batch = queue.batch, solve = std::move(solve)] {
    for (int64_t i = 0; i < batch; ++i) {
      const int64_t status = solve(i);
      info.member(i).write(&status);
    }
  });
}

/// Room for any routine's blocked form.
std::vector<Complex> workspace_for(const Dense& a) {
  constexpr size_t kBlock = 64;
  return std::vector<Complex>(kBlock * (a.rows + a.columns + 2 * kBlock));
}

int size_of(const std::vector<Complex>& values) { return static_cast<int>(values.size()); }

/// LAPACK would follow a pivot that is out of range into the host's memory.
std::vector<int> read_pivots(const Matrix& pivots, int order, bool may_be_negative = false) {
  std::vector<int> rows(order);
  std::iota(rows.begin(), rows.end(), 1);
  std::ranges::copy(pivots.read<int64_t>(), rows.begin());
  for (int i = 0; i < order; ++i) {
    const bool is_pair = may_be_negative && rows[i] < 0 && i + 1 < order && rows[i + 1] == rows[i];
    const int64_t row = is_pair ? -int64_t{rows[i++]} : rows[i];
    if (row < 1 || row > order)
      throw exec::Fault(
          exec::FaultKind::IllegalAddress,
          fmt::format("a solver was given the pivot {} for a matrix of {} rows", rows[i], order));
  }
  return rows;
}

void write_pivots(const Matrix& pivots, const std::vector<int>& rows) {
  pivots.write(std::vector<int64_t>(rows.begin(), rows.end()).data());
}

/// It pivots by modulus if there is room for the pivots.
int64_t eliminate(Dense& a, std::vector<int>& pivots) {
  int64_t first_zero = 0;
  for (int k = 0; k < std::min(a.rows, a.columns); ++k) {
    if (!pivots.empty()) {
      const auto modulus = [](Complex z) { return std::abs(z); };
      const auto best = static_cast<int>(
          std::ranges::max_element(&a(k, k), &a(0, k) + a.rows, {}, modulus) - &a(0, k));
      for (int column = 0; column < a.columns; ++column) std::swap(a(k, column), a(best, column));
      pivots[k] = best + 1;
    }
    if (a(k, k) == 0.0 && first_zero == 0) first_zero = k + 1;
    for (int row = k + 1; row < a.rows && a(k, k) != 0.0; ++row) a(row, k) /= a(k, k);
    for (int column = k + 1; column < a.columns; ++column) {
      for (int row = k + 1; row < a.rows; ++row) a(row, column) -= a(row, k) * a(k, column);
    }
  }
  return first_zero;
}

/// An iteration on anything else does not converge.
bool is_finite(const Dense& a) {
  return std::ranges::all_of(
      a.values, [](Complex z) { return std::isfinite(z.real()) && std::isfinite(z.imag()); });
}

int64_t fill_with_nan(std::initializer_list<Matrix> results) {
  for (const Matrix& result : results) result.write(std::vector<double>(result.size(), NAN).data());
  return 1;
}

void store_corner(Dense& whole, const Matrix& corner) {
  Dense part(corner.rows, corner.columns);
  for (int column = 0; column < part.columns; ++column) {
    for (int row = 0; row < part.rows; ++row)
      part(row, column) = corner.is_conjugated ? std::conj(whole(row, column)) : whole(row, column);
  }
  part.store(corner);
}

/// The vectors of a conjugate pair of values share two columns, as their real and imaginary parts.
int64_t decompose_real(const Matrix& a, const Matrix& values, const Matrix& vectors) {
  const auto n = static_cast<int>(a.rows);
  std::vector<double> parts(2 * n);
  std::vector<double> imaginary(n);
  std::vector<double> right(a.size());
  std::vector<double> work(64 * n + 1);
  const int64_t status = call_lapack("dgeev_", 'N', 'V', n, a.read<double>(), n, parts, imaginary,
                                     work, 1, right, n, work, static_cast<int>(work.size()));
  std::vector<Complex> joined(n);
  for (int i = 0; i < n; ++i) joined[i] = {parts[i], parts[n + i] = imaginary[i]};
  is_complex(values.type) ? values.write(joined.data()) : values.write(parts.data());
  vectors.write(right.data());
  return status;
}

}  // namespace

Matrix statuses_at(Address address) {
  return Matrix::vector(address, CUDA_R_32I, address != 0 ? 1 : 0).batched(1);
}

void factor_lu(Queue queue, const Matrix& a, const Matrix& pivots, const Matrix& info,
               bool pivots_by_modulus) {
  enqueue_solver(queue, cost_of_lu(a), {a}, {a, pivots}, info, [=](int64_t i) {
    Dense lu(a.member(i));
    std::vector<int> rows(pivots.size());
    const int64_t status =
        pivots.is_empty() || pivots_by_modulus
            ? eliminate(lu, rows)
            : call_lapack("zgetrf_", lu.rows, lu.columns, lu, lu.leading(), rows);
    lu.store(a.member(i));
    write_pivots(pivots.member(i), rows);
    return status;
  });
}

void solve_lu(Queue queue, char transpose, const Matrix& a, const Matrix& pivots, const Matrix& b,
              const Matrix& info) {
  enqueue_solver(queue, cost_of_solve(b), {a, pivots, b}, {b}, info, [=](int64_t i) {
    Dense x(b.member(i));
    call_lapack("zgetrs_", transpose, x.rows, x.columns, Dense(a.member(i)), x.leading(),
                read_pivots(pivots.member(i), x.rows), x, x.leading());
    x.store(b.member(i));
    return 0;
  });
}

void invert_lu(Queue queue, const Matrix& a, const Matrix& pivots, const Matrix& inverse,
               const Matrix& info) {
  enqueue_solver(queue, cost_of_solve(inverse), {a, pivots}, {inverse}, info, [=](int64_t i) {
    Dense lu(a.member(i));
    Dense x(a.rows, a.rows);
    int64_t first_zero = 0;
    for (int k = x.rows - 1; k >= 0; --k) {
      x(k, k) = 1;
      if (lu(k, k) == 0.0) first_zero = k + 1;
    }
    call_lapack("zgetrs_", 'N', x.rows, x.rows, lu, x.leading(),
                read_pivots(pivots.member(i), x.rows), x, x.leading());
    x.store(inverse.member(i));
    return first_zero;
  });
}

void factor_cholesky(Queue queue, char triangle, const Matrix& a, const Matrix& info) {
  enqueue_solver(queue, cost_of_cholesky(a), {a.in_part()}, {a}, info, [=](int64_t i) {
    Dense factor(a.member(i));
    int64_t status = call_lapack("zpotrf_", triangle, factor.rows, factor, factor.leading());
    for (int k = 0; k < factor.rows && status == 0; ++k)
      status = std::isnan(factor(k, k).real()) ? k + 1 : 0;
    // The card leaves the root of the negative number.
    if (status > 0) factor(status - 1, status - 1) = NAN;
    factor.store_triangle(a.member(i), triangle);
    return status;
  });
}

void solve_cholesky(Queue queue, char triangle, const Matrix& a, const Matrix& b,
                    const Matrix& info) {
  enqueue_solver(queue, cost_of_solve(b), {a.in_part(), b}, {b}, info, [=](int64_t i) {
    Dense x(b.member(i));
    call_lapack("zpotrs_", triangle, x.rows, x.columns, Dense(a.member(i)), x.leading(), x,
                x.leading());
    x.store(b.member(i));
    return 0;
  });
}

void factor_symmetric(Queue queue, char triangle, const Matrix& a, const Matrix& pivots,
                      const Matrix& info) {
  if (pivots.is_empty() && !a.is_empty()) fail_lacking("factoring without pivots");
  enqueue_solver(queue, cost_of_ldl(a), {a.in_part()}, {a, pivots}, info, [=](int64_t) {
    Dense factor(a);
    std::vector<int> rows(factor.rows);
    auto work = workspace_for(factor);
    const int64_t status = call_lapack("zsytrf_", triangle, factor.rows, factor, factor.leading(),
                                       rows, work, size_of(work));
    factor.store_triangle(a, triangle);
    write_pivots(pivots, rows);
    return status;
  });
}

void solve_symmetric(Queue queue, char triangle, const Matrix& a, const Matrix& pivots,
                     const Matrix& b, const Matrix& info) {
  enqueue_solver(queue, cost_of_solve(b), {a.in_part(), pivots, b}, {b}, info, [=](int64_t) {
    Dense x(b);
    call_lapack("zsytrs_", triangle, x.rows, x.columns, Dense(a), x.leading(),
                read_pivots(pivots, x.rows, true), x, x.leading());
    x.store(b);
    return 0;
  });
}

void factor_qr(Queue queue, const Matrix& a, const Matrix& tau, const Matrix& info) {
  enqueue_solver(queue, cost_of_qr(a), {a}, {a, tau}, info, [=](int64_t i) {
    Dense factor(a.member(i));
    Dense scales(tau.rows, 1);
    auto work = workspace_for(factor);
    call_lapack("zgeqrf_", factor.rows, factor.columns, factor, factor.leading(), scales, work,
                size_of(work));
    factor.store(a.member(i));
    scales.store(tau.member(i));
    return 0;
  });
}

void form_q(Queue queue, const Matrix& a, const Matrix& tau, const Matrix& info) {
  require(a.rows >= a.columns && a.columns >= tau.rows && tau.rows >= 0);
  const Sweeps cost = cost_of_reflecting(tau.rows, a.rows, a.columns);
  enqueue_solver(queue, cost, {a.in_part(), tau}, {a}, info, [=](int64_t) {
    Dense q(a);
    auto work = workspace_for(q);
    call_lapack("zungqr_", q.rows, q.columns, static_cast<int>(tau.rows), q, q.leading(),
                Dense(tau), work, size_of(work));
    q.store(a);
    return 0;
  });
}

void multiply_by_q(Queue queue, char side, char transpose, const Matrix& a, const Matrix& tau,
                   const Matrix& c, const Matrix& info) {
  require(a.rows >= a.columns && transpose != (is_complex(a.type) ? 'T' : 'C'));
  const Sweeps cost = cost_of_reflecting(tau.rows, a.rows, side == 'L' ? c.columns : c.rows);
  enqueue_solver(queue, cost, {a.in_part(), tau, c}, {c}, info, [=](int64_t) {
    Dense reflectors(a);
    Dense product(c);
    auto work = workspace_for(product);
    call_lapack("zunmqr_", side, transpose == 'N' ? 'N' : 'C', product.rows, product.columns,
                reflectors.columns, reflectors, reflectors.leading(), Dense(tau), product,
                product.leading(), work, size_of(work));
    product.store(c);
    return 0;
  });
}

void solve_least_squares(Queue queue, const Matrix& a, const Matrix& b, const Matrix& info) {
  enqueue_solver(queue, cost_of_least_squares(a, b), {a, b}, {a, b}, info, [=](int64_t i) {
    Dense factor(a.member(i));
    Dense x(b.member(i));
    auto work = workspace_for(x);
    const int64_t status =
        call_lapack("zgels_", 'N', factor.rows, factor.columns, x.columns, factor, factor.leading(),
                    x, x.leading(), work, size_of(work));
    factor.store(a.member(i));
    x.store(b.member(i));
    return status;
  });
}

void decompose_hermitian(Queue queue, bool finds_vectors, char triangle, const Matrix& a,
                         const Matrix& values, const Matrix& info) {
  const Sweeps cost = cost_of_hermitian(a, finds_vectors);
  enqueue_solver(queue, cost, {a.in_part()}, {a, values}, info, [=](int64_t i) {
    Dense vectors(a.member(i));
    const int n = vectors.rows;
    for (int column = 0; column < n; ++column) {
      for (int row = 0; row < column; ++row)
        (triangle == 'L' ? vectors(row, column) : vectors(column, row)) = 0;
    }
    if (!is_finite(vectors)) return fill_with_nan({a.member(i), values.member(i)});
    std::vector<double> found(n);
    std::vector<Complex> work(a.size() + 64 * n + 1);
    std::vector<double> reals(2 * work.size());
    std::vector<int> integers(5 * n + 3);
    const int64_t status =
        call_lapack("zheevd_", finds_vectors ? 'V' : 'N', triangle, n, vectors, vectors.leading(),
                    found, work, size_of(work), reals, 2 * size_of(work), integers, 5 * n + 3);
    if (finds_vectors) vectors.store(a.member(i));
    values.member(i).write(found.data());
    return status;
  });
}

void decompose_general(Queue queue, const Matrix& a, const Matrix& values, const Matrix& vectors,
                       const Matrix& info) {
  const Sweeps cost = cost_of_general(a, !vectors.is_empty());
  enqueue_solver(queue, cost, {a}, {a, values, vectors}, info, [=](int64_t) -> int64_t {
    Dense matrix(a);
    if (a.is_empty()) return 0;
    if (!is_finite(matrix)) return fill_with_nan({values, vectors});
    if (!is_complex(a.type)) return decompose_real(a, values, vectors);
    const int n = matrix.rows;
    Dense found(n, 1);
    Dense right(n, n);
    auto work = workspace_for(matrix);
    const int64_t status = call_lapack("zgeev_", 'N', 'V', n, matrix, n, found, work, 1, right, n,
                                       work, size_of(work), std::vector<double>(2 * n));
    found.store(values);
    right.store(vectors);
    return status;
  });
}

void decompose_singular(Queue queue, const Matrix& a, const Matrix& values, const Matrix& u,
                        const Matrix& vh, const Matrix& info) {
  const Sweeps cost = cost_of_singular(a, u, vh);
  enqueue_solver(queue, cost, {a}, {values, u, vh}, info, [=](int64_t i) -> int64_t {
    Dense matrix(a.member(i));
    if (a.is_empty()) return 0;
    if (!is_finite(matrix)) return fill_with_nan({values.member(i), u.member(i), vh.member(i)});
    const int rank = std::min(matrix.rows, matrix.columns);
    const auto job = [&](const Matrix& vectors, int64_t count) {
      return vectors.is_empty() ? 'N' : count > rank ? 'A' : 'S';
    };
    Dense left(a.rows, std::max<int64_t>(u.columns, rank));
    Dense right(std::max<int64_t>(vh.rows, rank), a.columns);
    std::vector<double> found(rank);
    auto work = workspace_for(matrix);
    const int64_t status =
        call_lapack("zgesvd_", job(u, u.columns), job(vh, vh.rows), matrix.rows, matrix.columns,
                    matrix, matrix.rows, found, left, left.rows, right, right.rows, work,
                    size_of(work), std::vector<double>(5 * rank));
    values.member(i).write(found.data());
    store_corner(left, u.member(i));
    store_corner(right, vh.member(i));
    return status;
  });
}

}  // namespace warpglass::api::solver
