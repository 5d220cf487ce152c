// The one product behind MatMul, Einsum, the convolutions and the recurrent cells:
//
//   c[outer] = sum over inner of a[outer, inner] * b[outer, inner]
//
// The order of summation is part of the same-bits contract:
// - A sum starts from +0 and takes its terms by ascending inner index, each with one fused multiply-add.
// - A sum of more than kChainLength terms is cut into chains of that length. Each starts from +0, and the chains'
//   results are then added in ascending order, starting from the first.
// - A complex term is two real ones, in the order of `mul_add`, and counts as two towards the length of a chain.
// - Half types are computed in float and rounded once; integers wrap around.
// correlation.h and einsum_plan.h say what the inner index of their ops is.
#pragma once

#include "base/dtype.h"
#include "geometry/axes.h"

namespace runnel {

inline constexpr int64_t kChainLength = 8192;

// A stride of 0 broadcasts a factor. Only the inner axes of a real factor `a` may have negative strides.
struct Contraction {
  Axes outer;
  Axes inner;
};

// float for the half types, int64 for every integer, and otherwise `dtype` itself.
DType working_dtype(DType dtype);

// Adds the loops of a product of dense matrices.
void add_matrix_axes(Contraction& contraction, int64_t rows, int64_t columns, int64_t inner, bool transpose_a = false,
                     bool transpose_b = false);

// A complex product is a real one with twice the columns and twice the terms: `b` is spread into the plane that
// multiplies the real parts of `a`, followed by the plane that multiplies its imaginary parts.
struct RealContraction {
  explicit RealContraction(const Contraction& complex);

  int64_t plane_size;  // in complex elements
  Contraction loops;
};

}  // namespace runnel
