// The triangular factorisations and solvers. They share a file because they share Eigen's product kernels.
#include "kernels/cpu/linalg/eigen.h"
// Only after the settings above.
#include <Eigen/Cholesky>
#include <Eigen/LU>

namespace runnel::cpu::linalg {

template <class T>
bool cholesky(Matrix<T>& a) {
  const Eigen::LLT<Dense<T>> factors(to_eigen(a));
  a = from_eigen(factors.matrixLLT());
  return factors.info() == Eigen::Success;
}

template <class T>
int factor_lu(Matrix<T>& a, Matrix<T>* rhs) {
  const Eigen::PartialPivLU<Dense<T>> factors(to_eigen(a));
  a = from_eigen(factors.matrixLU());
  if (rhs) *rhs = from_eigen<T>(factors.solve(to_eigen(*rhs)));
  return static_cast<int>(factors.permutationP().determinant());
}

template <class T>
void solve_triangular(const Matrix<T>& a, bool is_lower, Matrix<T>& rhs) {
  const Dense<T> triangle = to_eigen(a);
  Dense<T> solution = to_eigen(rhs);
  if (is_lower) {
    triangle.template triangularView<Eigen::Lower>().solveInPlace(solution);
  } else {
    triangle.template triangularView<Eigen::Upper>().solveInPlace(solution);
  }
  rhs = from_eigen(solution);
}

template bool cholesky(Matrix<double>&);
template bool cholesky(Matrix<ComplexNumber>&);
template int factor_lu(Matrix<double>&, Matrix<double>*);
template int factor_lu(Matrix<ComplexNumber>&, Matrix<ComplexNumber>*);
template void solve_triangular(const Matrix<double>&, bool, Matrix<double>&);
template void solve_triangular(const Matrix<ComplexNumber>&, bool, Matrix<ComplexNumber>&);

}  // namespace runnel::cpu::linalg
