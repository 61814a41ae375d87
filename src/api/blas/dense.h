#pragma once

#include "api/blas/host_blas.h"
#include "api/blas/matrix.h"

namespace warpglass::api {

/// A copy of a matrix on the host, for LAPACK and the rarer parts of BLAS. Complex doubles hold
/// every type exactly, and a real problem has a real answer in them, so one routine serves all.
struct Dense {
  Dense(int64_t rows, int64_t columns) : rows(rows), columns(columns), values(rows * columns) {}
  explicit Dense(const Matrix& matrix)
      : rows(matrix.rows), columns(matrix.columns), values(matrix.read<Complex>()) {}

  Complex& operator()(int row, int column) {
    return values[static_cast<size_t>(column) * rows + row];
  }
  Complex* data() { return values.data(); }
  int leading() const { return std::max(rows, 1); }
  void store(const Matrix& matrix) const { matrix.write(values.data()); }
  /// Leaves the other triangle of `matrix` untouched.
  void store_triangle(const Matrix& matrix, char triangle) {
    for (int column = 0; column < columns; ++column) {
      const int first = triangle == 'L' ? column : 0;
      Matrix part = matrix.column(column);
      part.address += first * bytes_of(matrix.type);
      part.rows = triangle == 'L' ? rows - column : column + 1;
      part.write(&(*this)(first, column));
    }
  }

  int rows;
  int columns;
  std::vector<Complex> values;
};

/// Fortran's letter for one of cuBLAS's modes. Refuses any other value.
inline char letter_of(int mode, std::string_view letters) {
  require(mode >= 0 && static_cast<size_t>(mode) < letters.size());
  return letters[mode];
}
inline char triangle_letter(int mode) { return letter_of(mode, "LU"); }
inline char side_letter(int mode) { return letter_of(mode, "LR"); }
inline char transpose_letter(int mode) { return letter_of(mode, "NTC"); }
inline char diagonal_letter(int mode) { return letter_of(mode, "NU"); }

namespace detail {
inline void* by_reference(Dense& matrix) { return matrix.data(); }
template <class Element>
void* by_reference(std::vector<Element>& values) {
  return values.data();
}
inline const void* by_reference(const int& value) { return &value; }
inline const void* by_reference(const char& value) { return &value; }
inline const void* by_reference(const Complex& value) { return &value; }
const void* by_reference(const int64_t& value) = delete;
}  // namespace detail

/// Calls a routine of OpenBLAS as Fortran would: each argument by reference, and then the lengths
/// of up to four strings.
template <class... Arguments>
void call_fortran(const char* name, Arguments&&... arguments) {
  constexpr size_t kLetter = 1;
  using Routine =
      void(decltype(detail::by_reference(arguments))..., size_t, size_t, size_t, size_t);
  reinterpret_cast<Routine*>(openblas_function(name))(detail::by_reference(arguments)..., kLetter,
                                                      kLetter, kLetter, kLetter);
}

/// Adds LAPACK's last argument, and returns it.
template <class... Arguments>
int64_t call_lapack(const char* name, Arguments&&... arguments) {
  std::vector<int> info(1);
  call_fortran(name, arguments..., info);
  return info.front();
}

}  // namespace warpglass::api
