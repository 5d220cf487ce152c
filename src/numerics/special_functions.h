// Rarer functions of a float or double, which branch too much to have a vector form. All are computed in double.
#pragma once

#include "numerics/functions.h"

namespace runnel::numerics {
namespace in_double {

inline constexpr double kPi = 3.14159265358979323846;
inline constexpr double kHalfRootPi = 0.88622692545275801365;
inline constexpr double kRootTwo = 1.41421356237309504880;

// The x with erf(x) = y, for |y| <= 1/2: the start of its series, then Halley's iteration.
RUNNEL_FUNCTION double central_erfinv(double y) {
  if (abs(y) < 0x1p-30) return y * kHalfRootPi;
  double x = y * kHalfRootPi * polynomial(y * y, 1.0, kPi / 12, 7 * kPi * kPi / 480);
  for (int round = 0; round < 2; ++round) {
    const double step = mul_add(x, erf_polynomial(x * x), x - y) * kHalfRootPi * exp(x * x);
    x -= step / (1 + x * step);
  }
  return x;
}

// The x with erfc(x) = q, for q <= 1/2. It solves log(erfc(x) / q) = 0, which is nearly a parabola.
RUNNEL_FUNCTION double tail_erfcinv(double q) {
  if (!(q > 0)) return q == 0 ? infinity<double>() : quiet_nan<double>();
  const Extended<double> log_q = extended_log(q);
  double x = sqrt(-log_q.head - 0.5 * log(1 - kPi * log_q.head) + 0.125);
  for (int round = 0; round < 3; ++round) {
    const double scaled = scaled_erfc(x);
    const double slope = 1 / (kHalfRootPi * scaled);
    const double step = ((mul_add(-x, x, -log_q.head) + log(scaled)) - log_q.tail) / slope;
    x += step / (1 + step * (0.5 * slope - x));
  }
  return x;
}

RUNNEL_FUNCTION double erfinv(double y) {
  return abs(y) <= 0.5 ? central_erfinv(y) : copysign(tail_erfcinv(1 - abs(y)), y);
}

// The quantile function of the standard normal distribution.
RUNNEL_FUNCTION double ndtri(double p) { return kRootTwo * (p < 0.25 ? -tail_erfcinv(2 * p) : erfinv(2 * p - 1)); }

RUNNEL_FUNCTION double positive_lgamma(double x) {
  if (x < 0.5) return x * lgamma_polynomial(x) - log1p(x) - log(x);
  if (x < 1.5) return mul_add(x - 1, lgamma_polynomial(x - 1), -log1p(x - 1));
  if (x < 12) {
    double product = 1;
    while (x > 2.5) {
      x -= 1;
      product *= x;
    }
    return mul_add(x - 2, lgamma_polynomial(x - 2), log(product));
  }
  const double stirling =
      polynomial(1 / (x * x), 1.0 / 12, -1.0 / 360, 1.0 / 1260, -1.0 / 1680, 1.0 / 1188, -691.0 / 360360, 1.0 / 156);
  return mul_add(x - 0.5, log(x) - 1, 0.41893853320467274178 + stirling / x);
}

// log|gamma(x)|
RUNNEL_FUNCTION double lgamma(double x) {
  if (!(x < 0)) return positive_lgamma(x);
  if (x == floor(x)) return infinity<double>();
  if (x > -0x1p-60) return -log(-x);
  return log(kPi / abs(x * sin(kPi * (x - rint(x))))) - positive_lgamma(-x);
}

RUNNEL_FUNCTION double positive_digamma(double x) {
  if (x >= 10) {
    const double z = 1 / (x * x);
    const double series =
        polynomial(z, 1.0 / 12, -1.0 / 120, 1.0 / 252, -1.0 / 240, 1.0 / 132, -691.0 / 32760, 1.0 / 12);
    return log(x) - mul_add(z, series, 0.5 / x);
  }
  double recurrence = 0;
  if (x < 1) {
    recurrence = -1 / x;
    x += 1;
  }
  while (x > 2) {
    x -= 1;
    recurrence += 1 / x;
  }
  const double beyond_root = (x - 0x1.762d86356be3fp0) - 9.549995429965697e-17;
  return mul_add(beyond_root, digamma_polynomial(x - 1.5), recurrence);
}

// NaN at the poles.
RUNNEL_FUNCTION double digamma(double x) {
  if (!(x <= 0)) return positive_digamma(x);
  if (x == floor(x)) return quiet_nan<double>();
  return positive_digamma(1 - x) - kPi / tan(kPi * (x - rint(x)));
}

// The sum of (q + k)^-s over k from 0, for q > 0 and s > 1: some terms, then the Euler-Maclaurin formula.
RUNNEL_FUNCTION double positive_zeta(double s, double q) {
  double sum = 0;
  double term = pow(q, -s);
  for (int k = 1; k <= 12; ++k) {
    sum += term;
    term = pow(q + k, -s);
  }
  if (q == infinity<double>() || s == infinity<double>()) return sum;
  const double a = q + 12;
  // B(2k) / (2k)!, with B the Bernoulli numbers
  constexpr double kWeights[] = {8.333333333333333e-2,   -1.388888888888889e-3,   3.306878306878307e-5,
                                 -8.267195767195768e-7,  2.08767569878681e-8,     -5.284190138687493e-10,
                                 1.3382536530684679e-11, -3.3896802963225827e-13, 8.586062056277845e-15,
                                 -2.174868698558062e-16, 5.5090028283602295e-18,  -1.3954464685812522e-19};
  double rest = 0.5 * term;
  double derivative = term * s / a;
  double order = s;
  for (const double weight : kWeights) {
    rest = mul_add(weight, derivative, rest);
    derivative = derivative * ((order + 1) / a) * ((order + 2) / a);
    order += 2;
  }
  return sum + (pow(a, 1 - s) / (s - 1) + rest);
}

// Hurwitz's zeta function. For q < 0, s must be an integer.
RUNNEL_FUNCTION double zeta(double s, double q) {
  if (s == 1) return infinity<double>();
  if (!(s > 1) || is_nan(q)) return quiet_nan<double>();
  if (q > 0) return positive_zeta(s, q);
  if (s != floor(s)) return quiet_nan<double>();
  const bool is_even = floor(s / 2) == s / 2;
  if (q == floor(q)) return is_even ? infinity<double>() : quiet_nan<double>();
  // The negative terms, mirrored, are the difference of two more such sums.
  const double mirrored = positive_zeta(s, ceil(q) - q) - positive_zeta(s, 1 - q);
  return positive_zeta(s, q - floor(q)) + (is_even ? mirrored : -mirrored);
}

// The n-th derivative of digamma.
RUNNEL_FUNCTION double polygamma(double n, double x) {
  if (n < 0 || n != floor(n)) return quiet_nan<double>();
  if (n == 0) return digamma(x);
  double result = zeta(n + 1, x);
  // 310! makes even the smallest double overflow.
  for (int factor = 2; factor <= n && factor <= 310; ++factor) result *= factor;
  return floor(n / 2) == n / 2 ? -result : result;
}

}  // namespace in_double

#define RUNNEL_THROUGH_DOUBLE(name)                        \
  template <class Real, class... More>                     \
  RUNNEL_INLINE Real name(Real x, More... more) {          \
    return static_cast<Real>(in_double::name(x, more...)); \
  }
RUNNEL_THROUGH_DOUBLE(erfinv)
RUNNEL_THROUGH_DOUBLE(ndtri)
RUNNEL_THROUGH_DOUBLE(lgamma)
RUNNEL_THROUGH_DOUBLE(digamma)
RUNNEL_THROUGH_DOUBLE(zeta)
RUNNEL_THROUGH_DOUBLE(polygamma)
#undef RUNNEL_THROUGH_DOUBLE

}  // namespace runnel::numerics
