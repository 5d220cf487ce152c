// Dense decompositions of one non-empty matrix, for T = double and T = ComplexNumber. Eigen stays behind this header.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/cpu/linalg/complex_number.h"

namespace runnel::cpu::linalg {

template <class T>
struct Matrix {
  Matrix(int64_t row_count, int64_t column_count)
      : rows(row_count), columns(column_count), elements(row_count * column_count) {}
  static Matrix identity(int64_t rows, int64_t columns) {
    Matrix matrix(rows, columns);
    for (int64_t i = 0; i < rows && i < columns; ++i) matrix(i, i) = 1;
    return matrix;
  }

  T& operator()(int64_t row, int64_t column) { return elements[column * rows + row]; }
  const T& operator()(int64_t row, int64_t column) const { return elements[column * rows + row]; }
  Matrix adjoint() const {
    Matrix result(columns, rows);
    for (int64_t j = 0; j < columns; ++j) {
      for (int64_t i = 0; i < rows; ++i) {
        if constexpr (std::is_same_v<T, double>) {
          result(j, i) = (*this)(i, j);
        } else {
          result(j, i) = conj((*this)(i, j));
        }
      }
    }
    return result;
  }
  void fill(T value) { elements.assign(elements.size(), value); }

  int64_t rows;
  int64_t columns;
  std::vector<T> elements;  // column by column
};

// Overwrites the lower triangle, which is all it reads, with the factor. False unless `a` is positive definite.
template <class T>
bool cholesky(Matrix<T>& a);

// Overwrites `a` with its LU factors, and returns the sign of the row permutation. If there is a right-hand side, it is
// overwritten with the solution.
template <class T>
int factor_lu(Matrix<T>& a, Matrix<T>* rhs);

// Reads only one triangle of `a`, and overwrites `rhs` with the solution.
template <class T>
void solve_triangular(const Matrix<T>& a, bool is_lower, Matrix<T>& rhs);

// Householder QR, with LAPACK's signs. Overwrites `a` with R, and `b` with Q * b.
template <class T>
void factor_qr(Matrix<T>& a, Matrix<T>& b);

template <class T>
struct SingularValues {
  Matrix<T> values;  // one row, descending
  Matrix<T> left;
  Matrix<T> right;
};
enum class SingularVectors { kNone, kThin, kFull };

// `a` must be finite.
template <class T>
SingularValues<T> singular_values(const Matrix<T>& a, SingularVectors vectors);

// Reads the lower triangle of a Hermitian matrix. Makes `values` a row of its eigenvalues, ascending, and overwrites
// `a` with the eigenvectors if they are wanted. False if the iteration does not converge.
template <class T>
bool self_adjoint_eigenvalues(Matrix<T>& a, bool wants_vectors, Matrix<T>& values);

}  // namespace runnel::cpu::linalg
