// Real functions of a float or double, with the same bits on every CPU and GPU:
//
//   exp expm1 log log1p pow sigmoid softplus    sinh cosh tanh asinh acosh atanh
//   sin cos sincos tan asin acos atan atan2     erf erfc
//
// Their error bounds are in docs/accuracy.md. A NaN result has any pattern, so store results through `narrow`.
// kernels/cpu/simd/math-inl.h has the same functions for vectors.
#pragma once

#include "numerics/far_angle.h"
#include "numerics/lane.h"

namespace runnel::numerics {

#define RUNNEL_FORMULA RUNNEL_FUNCTION
#include "numerics/formulas/functions.inc"
#undef RUNNEL_FORMULA

}  // namespace runnel::numerics
