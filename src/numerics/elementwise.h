// What each element-wise op does to one element: function objects in numerics::element, listed in elementwise_ops.def.
//
// Each takes widened elements (float for the half types), and returns the same type or bool unless its op changes
// the type. Store the result through `narrow`. None can trap; see `kRefusal` for the operands that are errors.
#pragma once

#include "numerics/complex.h"
#include "numerics/functions.h"
#include "numerics/special_functions.h"

#define RUNNEL_UNARY(Name, ...)                \
  struct Name {                                \
    template <class V>                         \
    RUNNEL_INLINE auto operator()(V x) const { \
      return __VA_ARGS__;                      \
    }                                          \
  }

#define RUNNEL_BINARY(Name, first, second, ...)              \
  struct Name {                                              \
    template <class V>                                       \
    RUNNEL_INLINE auto operator()(V first, V second) const { \
      return __VA_ARGS__;                                    \
    }                                                        \
  }

namespace runnel::numerics {

#include "numerics/formulas/elementwise.inc"

// Has the sign of x.
template <class T>
RUNNEL_INLINE T truncated_remainder(T x, T y) {
  if constexpr (std::is_integral_v<T>) {
    return subtract(x, multiply(quotient(x, y), y));
  } else {
    return fmod(x, y);
  }
}

// Has the sign of y.
template <class T>
RUNNEL_INLINE T floored_remainder(T x, T y) {
  const T remainder = truncated_remainder(x, y);
  return remainder != 0 && (remainder > 0) != (y > 0) ? add(remainder, y) : remainder;
}

template <class T>
RUNNEL_INLINE int shift_count(T wanted) {
  return static_cast<int>(at_most(at_least(wanted, T(0)), T(sizeof(T) * 8 - 1)));
}

template <class Real>
RUNNEL_INLINE Real next_after(Real x, Real goal) {
  if (is_nan(x) || is_nan(goal)) return quiet_nan<Real>();
  if (x == goal) return goal;
  if (x == 0) return copysign(from_bits(decltype(to_bits(x)){1}), goal);
  return from_bits((goal > x) == (x > 0) ? to_bits(x) + 1 : to_bits(x) - 1);
}

namespace element {

RUNNEL_UNARY(Erfinv, erfinv(x));
RUNNEL_UNARY(Ndtri, ndtri(x));
RUNNEL_UNARY(Lgamma, lgamma(x));
RUNNEL_UNARY(Digamma, digamma(x));
RUNNEL_BINARY(Zeta, s, q, zeta(s, q));
RUNNEL_BINARY(Polygamma, n, x, polygamma(n, x));
RUNNEL_BINARY(NextAfter, x, goal, next_after(x, goal));
RUNNEL_BINARY(TruncateMod, x, y, truncated_remainder(x, y));
RUNNEL_BINARY(FloorMod, x, y, floored_remainder(x, y));

RUNNEL_UNARY(LogicalNot, !x);
RUNNEL_UNARY(Invert, V(~x));
RUNNEL_BINARY(And, x, y, V((x) & (y)));
RUNNEL_BINARY(Or, x, y, V(x | y));
RUNNEL_BINARY(Xor, x, y, V(x ^ y));
RUNNEL_BINARY(LeftShift, x, y, V(static_cast<Wrapping<V>>(x) << shift_count(y)));
RUNNEL_BINARY(RightShift, x, y, V(x >> shift_count(y)));

RUNNEL_UNARY(Conj, conjugate(x));
RUNNEL_UNARY(RealPart, x.re);
RUNNEL_UNARY(ImagPart, x.im);
RUNNEL_UNARY(Angle, arg(x));
RUNNEL_UNARY(ComplexAbs, abs(x));
RUNNEL_BINARY(MakeComplex, re, im, Complex<V>{re, im});

struct ApproximateEqual {
  float tolerance;

  template <class V>
  RUNNEL_INLINE bool operator()(V x, V y) const {
    return abs(x - y) <= tolerance;
  }
};

// `parameter` is the value of the op's one float attribute, if it has one.
template <class Formula>
RUNNEL_INLINE Formula make_formula([[maybe_unused]] float parameter) {
  if constexpr (std::is_empty_v<Formula>) {
    return {};
  } else {
    return {parameter};
  }
}

// Which integer second operands make an op fail.
enum class Refusal { kNone, kZero, kNegative };

template <class Formula>
inline constexpr Refusal kRefusal =
    std::is_same_v<Formula, Pow> ? Refusal::kNegative
    : std::is_same_v<Formula, Div> || std::is_same_v<Formula, TruncateDiv> || std::is_same_v<Formula, FloorDiv> ||
            std::is_same_v<Formula, TruncateMod> || std::is_same_v<Formula, FloorMod>
        ? Refusal::kZero
        : Refusal::kNone;

template <class T>
RUNNEL_INLINE bool is_refused(Refusal refusal, T operand) {
  if constexpr (std::is_signed_v<T>) {
    if (refusal == Refusal::kNegative) return operand < 0;
  }
  return refusal == Refusal::kZero && operand == 0;
}

constexpr const char* refusal_message(Refusal refusal) {
  return refusal == Refusal::kZero ? "Integer division by zero" : "Integers to negative integer powers are not allowed";
}

}  // namespace element
}  // namespace runnel::numerics
