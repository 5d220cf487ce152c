// Every real function that has a vector form. Include it inside a namespace that has a lane vocabulary, with
// RUNNEL_FORMULA defined as the way to declare a function of some size; see numerics/lane.h.

// Each file builds on those before it.
// clang-format off
#include "numerics/formulas/basics.inc"
#include "numerics/formulas/polynomials.inc"
#include "numerics/formulas/exponential.inc"
#include "numerics/formulas/trigonometric.inc"
#include "numerics/formulas/error_function.inc"
// clang-format on
