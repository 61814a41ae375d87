// cuSOLVER's dense functions. Those with an X take their types as arguments, and 64-bit sizes.

#include "api/blas/dense.h"
#include "api/entry/binding.h"
#include "api/entry/handles.h"
#include "api/solver/solver.h"

namespace warpglass::api::solver {
namespace {

struct Handle {
  const void* stream_handle = nullptr;
};

/// A direct method meets any tolerance of the iterative ones, and its values come sorted.
struct Options {};

using Unused = const void*;

Queue queue_of(Handle* handle, int64_t batch = 1) {
  return {stream_of(object_of(handle).stream_handle), batch};
}

/// In a batch, one follows another.
Matrix matrix(Address address, Type type, int64_t rows, int64_t columns, int64_t leading) {
  return Matrix::stored(address, type, rows, columns, leading, "a leading dimension")
      .batched(leading * columns);
}

Matrix matrix(Address address, int64_t rows, int64_t columns, int64_t leading) {
  return matrix(address, type_of_call(), rows, columns, leading);
}

Matrix vector(Address address, Type type, int64_t count) {
  return Matrix::vector(address, type, address != 0 ? count : 0).batched(count);
}

Matrix reals(Address address, int64_t count) {
  return vector(address, real_part_of(type_of_call()), count);
}

bool finds_vectors(int mode) { return letter_of(mode, "NV") == 'V'; }

void getrf(Handle* handle, int m, int n, Address a, int lda, Unused, Address pivots, Address info) {
  factor_lu(queue_of(handle), matrix(a, m, n, lda), vector(pivots, CUDA_R_32I, std::min(m, n)),
            statuses_at(info));
}

void xgetrf(Handle* handle, Unused, int64_t m, int64_t n, Type type, Address a, int64_t lda,
            Address pivots, Type, Unused, size_t, Unused, size_t, Address info) {
  factor_lu(queue_of(handle), matrix(a, type, m, n, lda),
            vector(pivots, CUDA_R_64I, std::min(m, n)), statuses_at(info));
}

void getrs(Handle* handle, int transpose, int n, int sides, Address a, int lda, Address pivots,
           Address b, int ldb, Address info) {
  solve_lu(queue_of(handle), transpose_letter(transpose), matrix(a, n, n, lda),
           vector(pivots, CUDA_R_32I, n), matrix(b, n, sides, ldb), statuses_at(info));
}

void xgetrs(Handle* handle, Unused, int transpose, int64_t n, int64_t sides, Type a_type, Address a,
            int64_t lda, Address pivots, Type b_type, Address b, int64_t ldb, Address info) {
  solve_lu(queue_of(handle), transpose_letter(transpose), matrix(a, a_type, n, n, lda),
           vector(pivots, CUDA_R_64I, n), matrix(b, b_type, n, sides, ldb), statuses_at(info));
}

void potrf(Handle* handle, int fill, int n, Address a, int lda, Unused, int, Address info) {
  factor_cholesky(queue_of(handle), triangle_letter(fill), matrix(a, n, n, lda), statuses_at(info));
}

void potrf_batched(Handle* handle, int fill, int n, Address a, int lda, Address info, int batch) {
  factor_cholesky(queue_of(handle, batch), triangle_letter(fill),
                  matrix(a, n, n, lda).through_pointers(), statuses_at(info));
}

void xpotrf(Handle* handle, Unused, int fill, int64_t n, Type type, Address a, int64_t lda, Type,
            Unused, size_t, Unused, size_t, Address info) {
  factor_cholesky(queue_of(handle), triangle_letter(fill), matrix(a, type, n, n, lda),
                  statuses_at(info));
}

void xpotrs(Handle* handle, Unused, int fill, int64_t n, int64_t sides, Type a_type, Address a,
            int64_t lda, Type b_type, Address b, int64_t ldb, Address info) {
  solve_cholesky(queue_of(handle), triangle_letter(fill), matrix(a, a_type, n, n, lda),
                 matrix(b, b_type, n, sides, ldb), statuses_at(info));
}

void potrs(Handle* handle, int fill, int n, int sides, Address a, int lda, Address b, int ldb,
           Address info) {
  xpotrs(handle, nullptr, fill, n, sides, type_of_call(), a, lda, type_of_call(), b, ldb, info);
}

/// The whole batch has one status.
void potrs_batched(Handle* handle, int fill, int n, int sides, Address a, int lda, Address b,
                   int ldb, Address info, int batch) {
  require(sides == 1);
  solve_cholesky(queue_of(handle, batch), triangle_letter(fill),
                 matrix(a, n, n, lda).through_pointers(),
                 matrix(b, n, sides, ldb).through_pointers(), statuses_at(info).batched(0));
}

void sytrf(Handle* handle, int fill, int n, Address a, int lda, Address pivots, Unused, int,
           Address info) {
  factor_symmetric(queue_of(handle), triangle_letter(fill), matrix(a, n, n, lda),
                   vector(pivots, CUDA_R_32I, n), statuses_at(info));
}

void xsytrs(Handle* handle, int fill, int64_t n, int64_t sides, Type a_type, Address a, int64_t lda,
            Address pivots, Type b_type, Address b, int64_t ldb, Unused, size_t, Unused, size_t,
            Address info) {
  solve_symmetric(queue_of(handle), triangle_letter(fill), matrix(a, a_type, n, n, lda),
                  vector(pivots, CUDA_R_64I, n), matrix(b, b_type, n, sides, ldb),
                  statuses_at(info));
}

void geqrf(Handle* handle, int m, int n, Address a, int lda, Address tau, Unused, int,
           Address info) {
  factor_qr(queue_of(handle), matrix(a, m, n, lda), vector(tau, type_of_call(), std::min(m, n)),
            statuses_at(info));
}

void xgeqrf(Handle* handle, Unused, int64_t m, int64_t n, Type type, Address a, int64_t lda,
            Type tau_type, Address tau, Type, Unused, size_t, Unused, size_t, Address info) {
  factor_qr(queue_of(handle), matrix(a, type, m, n, lda), vector(tau, tau_type, std::min(m, n)),
            statuses_at(info));
}

void orgqr(Handle* handle, int m, int n, int k, Address a, int lda, Address tau, Unused, int,
           Address info) {
  form_q(queue_of(handle), matrix(a, m, n, lda), vector(tau, type_of_call(), k), statuses_at(info));
}

void ormqr(Handle* handle, int side, int transpose, int m, int n, int k, Address a, int lda,
           Address tau, Address c, int ldc, Unused, int, Address info) {
  multiply_by_q(queue_of(handle), side_letter(side), transpose_letter(transpose),
                matrix(a, side_letter(side) == 'L' ? m : n, k, lda),
                Matrix::vector(tau, type_of_call(), k), matrix(c, m, n, ldc), statuses_at(info));
}

void syevj_batched(Handle* handle, int mode, int fill, int n, Address a, int lda, Address values,
                   Unused, int, Address info, Unused, int batch) {
  decompose_hermitian(queue_of(handle, batch), finds_vectors(mode), triangle_letter(fill),
                      matrix(a, n, n, lda), reals(values, n), statuses_at(info));
}

void syevd(Handle* handle, int mode, int fill, int n, Address a, int lda, Address values, Unused,
           int, Address info) {
  syevj_batched(handle, mode, fill, n, a, lda, values, nullptr, 0, info, nullptr, 1);
}

void xsyev_batched(Handle* handle, Unused, int mode, int fill, int64_t n, Type type, Address a,
                   int64_t lda, Type values_type, Address values, Type, Unused, size_t, Unused,
                   size_t, Address info, int64_t batch) {
  decompose_hermitian(queue_of(handle, batch), finds_vectors(mode), triangle_letter(fill),
                      matrix(a, type, n, n, lda), vector(values, values_type, n),
                      statuses_at(info));
}

void xsyevd(Handle* handle, Unused, int mode, int fill, int64_t n, Type type, Address a,
            int64_t lda, Type values_type, Address values, Type, Unused, size_t, Unused, size_t,
            Address info) {
  xsyev_batched(handle, nullptr, mode, fill, n, type, a, lda, values_type, values, type, nullptr, 0,
                nullptr, 0, info, 1);
}

void xgeev(Handle* handle, Unused, int left_mode, int right_mode, int64_t n, Type type, Address a,
           int64_t lda, Type values_type, Address values, Type, Unused, int64_t, Type right_type,
           Address right, int64_t right_leading, Type, Unused, size_t, Unused, size_t,
           Address info) {
  require(!finds_vectors(left_mode));
  decompose_general(
      queue_of(handle), matrix(a, type, n, n, lda),
      vector(values, values_type, is_complex(values_type) ? n : 2 * n),
      finds_vectors(right_mode) ? matrix(right, right_type, n, n, right_leading) : Matrix(),
      statuses_at(info));
}

void xgesvd(Handle* handle, Unused, char u_job, char v_job, int64_t m, int64_t n, Type type,
            Address a, int64_t lda, Type values_type, Address values, Type u_type, Address u,
            int64_t ldu, Type v_type, Address vh, int64_t ldv, Type, Unused, size_t, Unused, size_t,
            Address info) {
  for (const char job : {u_job, v_job})
    require(job == 'A' || job == 'S' || job == 'O' || job == 'N');
  require(m >= n && (u_job != 'O' || v_job != 'O'));
  const Matrix given = matrix(a, type, m, n, lda);
  const Matrix left = u_job == 'N'   ? Matrix()
                      : u_job == 'O' ? given
                                     : matrix(u, u_type, m, u_job == 'A' ? m : n, ldu);
  const Matrix right = v_job == 'N'   ? Matrix()
                       : v_job == 'O' ? matrix(a, type, n, n, lda)
                                      : matrix(vh, v_type, n, n, ldv);
  decompose_singular(queue_of(handle), given, vector(values, values_type, n), left, right,
                     statuses_at(info));
}

void gesvd(Handle* handle, char u_job, char v_job, int m, int n, Address a, int lda, Address values,
           Address u, int ldu, Address vh, int ldv, Unused, int, Unused, Address info) {
  const Type type = type_of_call();
  xgesvd(handle, nullptr, u_job, v_job, m, n, type, a, lda, real_part_of(type), values, type, u,
         ldu, type, vh, ldv, type, nullptr, 0, nullptr, 0, info);
}

Matrix adjoint(const Matrix& matrix) {
  Matrix other = matrix.transposed();
  other.is_conjugated = true;
  return other;
}

void decompose_by_rotations(Queue queue, int mode, bool is_thin, int m, int n, Address a, int lda,
                            Address values, Address u, int ldu, Address v, int ldv, Address info) {
  const int rank = std::min(m, n);
  const bool finds = finds_vectors(mode);
  decompose_singular(queue, matrix(a, m, n, lda), reals(values, rank),
                     finds ? matrix(u, m, is_thin ? rank : m, ldu) : Matrix(),
                     finds ? adjoint(matrix(v, n, is_thin ? rank : n, ldv)) : Matrix(),
                     statuses_at(info));
}

void gesvdj(Handle* handle, int mode, int is_thin, int m, int n, Address a, int lda, Address values,
            Address u, int ldu, Address v, int ldv, Unused, int, Address info) {
  decompose_by_rotations(queue_of(handle), mode, is_thin != 0, m, n, a, lda, values, u, ldu, v, ldv,
                         info);
}

void gesvdj_batched(Handle* handle, int mode, int m, int n, Address a, int lda, Address values,
                    Address u, int ldu, Address v, int ldv, Unused, int, Address info, Unused,
                    int batch) {
  constexpr int kLargest = 32;
  require(m <= kLargest && n <= kLargest);
  decompose_by_rotations(queue_of(handle, batch), mode, false, m, n, a, lda, values, u, ldu, v, ldv,
                         info);
}

void gesvda(Handle* handle, int mode, int rank, int m, int n, Address a, int lda, Stride a_stride,
            Address values, Stride values_stride, Address u, int ldu, Stride u_stride, Address v,
            int ldv, Stride v_stride, Unused, int, Address info, double* residuals, int batch) {
  require(rank >= 1 && rank <= n && n <= m);
  const bool finds = finds_vectors(mode);
  decompose_singular(queue_of(handle, batch), matrix(a, m, n, lda).batched(a_stride),
                     reals(values, rank).batched(values_stride),
                     finds ? matrix(u, m, rank, ldu).batched(u_stride) : Matrix(),
                     finds ? adjoint(matrix(v, n, rank, ldv).batched(v_stride)) : Matrix(),
                     statuses_at(info));
  // Those of a direct method are too small to tell from zero.
  if (residuals != nullptr) std::fill_n(residuals, batch, 0.0);
}

void check_options(Options* options) { object_of(options); }

constexpr int kWords = 16;
constexpr size_t kBytes = 256;
constexpr size_t kNoBytes = 0;

const Bindings kBindings{
    bind<create_object<Handle>>("cusolverDnCreate"),
    bind<destroy_object<Handle>, Needs::Nothing>("cusolverDnDestroy"),
    bind<set_stream_of<Handle>>("cusolverDnSetStream"),
    bind<get_stream_of<Handle>>("cusolverDnGetStream"),
    bind<get_version_part<12, 0, 4>, Needs::Nothing>("cusolverGetProperty"),
    bind<get_version_part<11, 7, 5>, Needs::Nothing>("cusolverGetProperty@12"),
    bind<answer<0, 12004>, Needs::Nothing>("cusolverGetVersion"),
    bind<answer<0, 11705>, Needs::Nothing>("cusolverGetVersion@12"),
    bind<create_object<Options>, Needs::Nothing>("cusolverDnCreate{Params,GesvdjInfo,SyevjInfo}"),
    bind<destroy_object<Options>, Needs::Nothing>("cusolverDnDestroy{Params,GesvdjInfo,SyevjInfo}"),
    bind<check_options, Needs::Nothing>(
        "cusolverDnX{gesvdj,syevj}Set{Tolerance,MaxSweeps,SortEig}"),
    bind<getrf>("cusolverDn{S,D,C,Z}getrf"),
    bind<getrs>("cusolverDn{S,D,C,Z}getrs"),
    bind<potrf>("cusolverDn{S,D,C,Z}potrf"),
    bind<potrs>("cusolverDn{S,D,C,Z}potrs"),
    bind<potrf_batched>("cusolverDn{S,D,C,Z}potrfBatched"),
    bind<potrs_batched>("cusolverDn{S,D,C,Z}potrsBatched"),
    bind<sytrf>("cusolverDn{S,D,C,Z}sytrf"),
    bind<geqrf>("cusolverDn{S,D,C,Z}geqrf"),
    bind<orgqr>("cusolverDn{Sor,Dor,Cun,Zun}gqr"),
    bind<ormqr>("cusolverDn{Sor,Dor,Cun,Zun}mqr"),
    bind<syevd>("cusolverDn{Ssy,Dsy,Che,Zhe}ev{d,j}"),
    bind<syevj_batched>("cusolverDn{Ssy,Dsy,Che,Zhe}evjBatched"),
    bind<gesvd>("cusolverDn{S,D,C,Z}gesvd"),
    bind<gesvdj>("cusolverDn{S,D,C,Z}gesvdj"),
    bind<gesvdj_batched>("cusolverDn{S,D,C,Z}gesvdjBatched"),
    bind<gesvda>("cusolverDn{S,D,C,Z}gesvdaStridedBatched"),
    bind<xgetrf>("cusolverDnXgetrf"),
    bind<xgetrs>("cusolverDnXgetrs"),
    bind<xpotrf>("cusolverDnXpotrf"),
    bind<xpotrs>("cusolverDnXpotrs"),
    bind<xsytrs>("cusolverDnXsytrs"),
    bind<xgeqrf>("cusolverDnXgeqrf"),
    bind<xsyevd>("cusolverDnXsyevd"),
    bind<xsyev_batched>("cusolverDnXsyevBatched"),
    bind<xgeev>("cusolverDnXgeev"),
    bind<xgesvd>("cusolverDnXgesvd"),
    bind<answer<3, kWords>>("cusolverDn{S,D,C,Z}gesvd_bufferSize"),
    bind<answer<4, kWords>>("cusolverDn{S,D,C,Z}sytrf_bufferSize"),
    bind<answer<5, kWords>>("cusolverDn{S,D,C,Z}{getrf,potrf,geqrf}_bufferSize"),
    bind<answer<7, kWords>>("cusolverDn{Sor,Dor,Cun,Zun}gqr_bufferSize",
                            "cusolverDn{Ssy,Dsy,Che,Zhe}ev{d,j,jBatched}_bufferSize"),
    bind<answer<11, kWords>>("cusolverDn{Sor,Dor,Cun,Zun}mqr_bufferSize",
                             "cusolverDn{S,D,C,Z}gesvdjBatched_bufferSize"),
    bind<answer<12, kWords>>("cusolverDn{S,D,C,Z}gesvdj_bufferSize"),
    bind<answer<16, kWords>>("cusolverDn{S,D,C,Z}gesvdaStridedBatched_bufferSize"),
    bind<answer<8, kBytes, kNoBytes>>("cusolverDnX{getrf,potrf}_bufferSize"),
    bind<answer<10, kBytes, kNoBytes>>("cusolverDnXgeqrf_bufferSize"),
    bind<answer<11, kBytes, kNoBytes>>("cusolverDnX{sytrs,syevd,syevBatched}_bufferSize"),
    bind<answer<17, kBytes, kNoBytes>>("cusolverDnXgeev_bufferSize"),
    bind<answer<18, kBytes, kNoBytes>>("cusolverDnXgesvd_bufferSize"),
};

}  // namespace
}  // namespace warpglass::api::solver
