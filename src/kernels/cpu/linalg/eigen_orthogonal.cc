// The orthogonal decompositions. Reflections are applied one at a time: Eigen's blocked forms take several times as
// long to compile, and gain little without vector instructions.
#include "kernels/cpu/linalg/eigen.h"
// Only after the settings above.
#include <Eigen/Eigenvalues>
#include <Eigen/Householder>
#include <Eigen/SVD>

namespace runnel::cpu::linalg {
namespace {

template <class T>
using Column = Eigen::Matrix<T, Eigen::Dynamic, 1>;

// Reflects kCount neighbouring columns, whose sums advance side by side and so hide each other's latency.
template <int kCount, class T>
void reflect_columns(const T* direction, Eigen::Index length, T scale, T* columns, Eigen::Index stride) {
  T steps[kCount];
  for (int j = 0; j < kCount; ++j) steps[j] = columns[j * stride];
  for (Eigen::Index i = 1; i < length; ++i) {
#pragma GCC unroll 4
    for (int j = 0; j < kCount; ++j) steps[j] += Eigen::numext::conj(direction[i]) * columns[j * stride + i];
  }
  for (int j = 0; j < kCount; ++j) {
    steps[j] *= scale;
    columns[j * stride] -= steps[j];
  }
  for (Eigen::Index i = 1; i < length; ++i) {
    const T component = direction[i];
#pragma GCC unroll 4
    for (int j = 0; j < kCount; ++j) columns[j * stride + i] -= steps[j] * component;
  }
}

// Applies the reflection that is stored in column `k` of `reflections`, below row `top`, to `target` from that row down
// and from column `left` on.
template <class T>
void reflect(const Dense<T>& reflections, Eigen::Index k, Eigen::Index top, T scale, Dense<T>& target,
             Eigen::Index left) {
  const T* direction = &reflections(top, k);
  const Eigen::Index rows = target.rows();
  Eigen::Index j = left;
  for (; j + 4 <= target.cols(); j += 4) reflect_columns<4>(direction, rows - top, scale, &target(top, j), rows);
  for (; j < target.cols(); ++j) reflect_columns<1>(direction, rows - top, scale, &target(top, j), rows);
}

template <class T>
Matrix<T> row_of(const Column<double>& values) {
  Matrix<T> row(1, values.size());
  std::copy_n(values.data(), values.size(), row.elements.data());
  return row;
}

// The top left of `matrix` on an identity matrix of the given size.
template <class T>
Matrix<T> resized(const Matrix<T>& matrix, int64_t rows, int64_t columns) {
  auto result = Matrix<T>::identity(rows, columns);
  for (int64_t j = 0; j < std::min(columns, matrix.columns); ++j) {
    std::copy_n(&matrix(0, j), std::min(rows, matrix.rows), &result(0, j));
  }
  return result;
}

// A = QR, with Q kept as its reflections.
template <class T>
class Householder {
 public:
  explicit Householder(const Matrix<T>& a) : factors_(to_eigen(a)), scales_(std::min(a.rows, a.columns)) {
    for (Eigen::Index k = 0; k < scales_.size(); ++k) {
      double diagonal = 0;
      factors_.col(k).tail(a.rows - k).makeHouseholderInPlace(scales_[k], diagonal);
      factors_(k, k) = diagonal;
      reflect(factors_, k, k, scales_[k], factors_, k + 1);
    }
  }

  Matrix<T> r() const {
    Matrix<T> upper = from_eigen(factors_);
    for (int64_t j = 0; j < scales_.size(); ++j) std::fill_n(&upper(j, j) + 1, upper.rows - j - 1, T(0));
    return upper;
  }

  Matrix<T> q_times(const Matrix<T>& b) const {
    Dense<T> product = to_eigen(b);
    for (Eigen::Index k = scales_.size() - 1; k >= 0; --k) {
      reflect<T>(factors_, k, k, Eigen::numext::conj(scales_[k]), product, 0);
    }
    return from_eigen(product);
  }

 private:
  Dense<T> factors_;
  Column<T> scales_;
};

template <class T>
SingularValues<T> square_singular_values(const Matrix<T>& a, bool wants_vectors) {
  const Eigen::JacobiSVD<Dense<T>, Eigen::NoQRPreconditioner> svd(
      to_eigen(a), wants_vectors ? Eigen::ComputeFullU | Eigen::ComputeFullV : 0);
  if (!wants_vectors) return {row_of<T>(svd.singularValues()), {0, 0}, {0, 0}};
  return {row_of<T>(svd.singularValues()), from_eigen(svd.matrixU()), from_eigen(svd.matrixV())};
}

template <class T>
double largest_in_lower_triangle(const Matrix<T>& a) {
  double largest = 0;
  for (int64_t j = 0; j < a.columns; ++j) {
    for (int64_t i = j; i < a.rows; ++i) largest = maximum(largest, Eigen::numext::abs(a(i, j)));
  }
  return largest;
}

}  // namespace

template <class T>
void factor_qr(Matrix<T>& a, Matrix<T>& b) {
  const Householder<T> factors(a);
  a = factors.r();
  b = factors.q_times(b);
}

template <class T>
SingularValues<T> singular_values(const Matrix<T>& a, SingularVectors vectors) {
  const bool wants_vectors = vectors != SingularVectors::kNone;
  if (a.rows == a.columns) return square_singular_values(a, wants_vectors);
  if (a.rows < a.columns) {
    SingularValues<T> result = singular_values(a.adjoint(), vectors);
    std::swap(result.left, result.right);
    return result;
  }
  const Householder<T> factors(a);
  SingularValues<T> result = square_singular_values(resized(factors.r(), a.columns, a.columns), wants_vectors);
  if (wants_vectors) {
    result.left = factors.q_times(resized(result.left, a.rows, vectors == SingularVectors::kFull ? a.rows : a.columns));
  }
  return result;
}

template <class T>
bool self_adjoint_eigenvalues(Matrix<T>& a, bool wants_vectors, Matrix<T>& values) {
  // The iteration's test of convergence expects elements near 1.
  const double largest = largest_in_lower_triangle(a);
  const double scale = largest > 0 ? largest : 1;
  for (T& element : a.elements) element /= scale;
  const Eigen::Tridiagonalization<Dense<T>> reduced(to_eigen(a));
  const Dense<T>& packed = reduced.packedMatrix();
  Column<double> diagonal(a.rows);
  Column<double> subdiagonal(a.rows - 1);
  for (int64_t i = 0; i < a.rows; ++i) diagonal[i] = Eigen::numext::real(packed(i, i));
  for (int64_t i = 1; i < a.rows; ++i) subdiagonal[i - 1] = Eigen::numext::real(packed(i, i - 1));

  Eigen::SelfAdjointEigenSolver<Dense<double>> solver;
  solver.computeFromTridiagonal(diagonal, subdiagonal,
                                wants_vectors ? Eigen::ComputeEigenvectors : Eigen::EigenvaluesOnly);
  values = row_of<T>(solver.eigenvalues());
  for (T& value : values.elements) value *= scale;
  if (wants_vectors) {
    Dense<T> vectors(a.rows, a.rows);
    std::copy_n(solver.eigenvectors().data(), vectors.size(), vectors.data());
    const Column<T> scales = reduced.householderCoefficients();
    for (int64_t k = a.rows - 2; k >= 0; --k) reflect<T>(packed, k, k + 1, Eigen::numext::conj(scales[k]), vectors, 0);
    a = from_eigen(vectors);
  }
  return solver.info() == Eigen::Success;
}

template void factor_qr(Matrix<double>&, Matrix<double>&);
template void factor_qr(Matrix<ComplexNumber>&, Matrix<ComplexNumber>&);
template SingularValues<double> singular_values(const Matrix<double>&, SingularVectors);
template SingularValues<ComplexNumber> singular_values(const Matrix<ComplexNumber>&, SingularVectors);
template bool self_adjoint_eigenvalues(Matrix<double>&, bool, Matrix<double>&);
template bool self_adjoint_eigenvalues(Matrix<ComplexNumber>&, bool, Matrix<ComplexNumber>&);

}  // namespace runnel::cpu::linalg
