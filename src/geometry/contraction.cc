#include "geometry/contraction.h"

namespace runnel {

DType working_dtype(DType dtype) {
  if (dtype == DType::kHalf || dtype == DType::kBfloat16) return DType::kFloat;
  return is_integer(dtype) ? DType::kInt64 : dtype;
}

void add_matrix_axes(Contraction& contraction, int64_t rows, int64_t columns, int64_t inner, bool transpose_a,
                     bool transpose_b) {
  contraction.outer.push_back({rows, transpose_a ? 1 : inner, 0, columns});
  contraction.outer.push_back({columns, 0, transpose_b ? inner : 1, 1});
  contraction.inner.push_back({inner, transpose_a ? rows : 1, transpose_b ? 1 : columns, 0});
}

RealContraction::RealContraction(const Contraction& complex) {
  const auto last_in_b = [](const Axes& axes) { return axes.offsets(axes.count() - 1).b; };
  plane_size = complex.inner.count() == 0 ? 0 : last_in_b(complex.outer) + last_in_b(complex.inner) + 1;
  for (const Axis& axis : complex.outer) loops.outer.push_back({axis.size, 2 * axis.a, 2 * axis.b, 2 * axis.c});
  for (const Axis& axis : complex.inner) loops.inner.push_back({axis.size, 2 * axis.a, 2 * axis.b, 0});
  loops.outer.push_back({2, 0, 1, 1});
  loops.inner.push_back({2, 1, 2 * plane_size, 0});
}

}  // namespace runnel
