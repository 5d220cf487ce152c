// The bounds of docs/accuracy.md, against long double, and the equality of the kernels with the scalar formulas.
#include <cmath>
#include <cstdlib>
#include <limits>

#include "numerics/special_functions.h"
#include "support/op_test.h"

namespace runnel::test {
namespace {

using Exact = long double;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr Exact kPi = 3.14159265358979323846264338327950288L;

struct Function {
  const char* op;
  double float_bound;
  double double_bound;
  float (*in_float)(float, float);
  double (*in_double)(double, double);
  Exact (*exact)(Exact, Exact);
  int arity = 1;
};

// Refines a close guess at the x with erfc(x) = q, or with erf(x) = 1 - q where that is better conditioned.
Exact inverse_erf(Exact y, Exact q, Exact x) {
  for (int round = 0; round < 2 && std::isfinite(x); ++round) {
    const Exact miss = q < 0.5L ? q - std::erfc(x) : std::erf(x) - y;
    x -= miss * std::sqrt(kPi) / 2 * std::exp(x * x);
  }
  return x;
}

Exact exact_erfinv(Exact y) {
  if (!(std::abs(y) <= 1)) return NAN;
  const Exact size = std::abs(y);
  return std::copysign(inverse_erf(size, 1 - size, numerics::erfinv(static_cast<double>(size))), y);
}

Exact exact_ndtri(Exact p) {
  if (!(p >= 0 && p <= 1)) return NAN;
  const Exact guess = std::abs(numerics::ndtri(static_cast<double>(p))) / std::sqrt(2.0L);
  return std::copysign(inverse_erf(std::abs(2 * p - 1), 2 * std::fmin(p, 1 - p), guess) * std::sqrt(2.0L), p - 0.5L);
}

Exact exact_digamma(Exact x) {
  if (x <= 0) return x == std::floor(x) ? NAN : exact_digamma(1 - x) - kPi / std::tan(kPi * (x - std::rint(x)));
  Exact sum = 0;
  for (; x < 60; x += 1) sum -= 1 / x;
  const Exact z = 1 / (x * x);
  return sum + std::log(x) - 0.5L / x -
         z * (1.0L / 12 - z * (1.0L / 120 - z * (1.0L / 252 - z * (1.0L / 240 - z / 132))));
}

#define FORMULA(call)                                               \
  [](float x, [[maybe_unused]] float y) { return numerics::call; }, \
      [](double x, [[maybe_unused]] double y) { return numerics::call; }
#define EXACT(...) [](Exact x, [[maybe_unused]] Exact y) -> Exact { return __VA_ARGS__; }
#define LIKE_LIBRARY(name) FORMULA(name(x)), EXACT(std::name(x))

const Function kFunctions[] = {
    {"Exp", 1.5, 1.5, LIKE_LIBRARY(exp)},
    {"Expm1", 2.5, 2.5, LIKE_LIBRARY(expm1)},
    {"Log", 1, 1, LIKE_LIBRARY(log)},
    {"Log1p", 1, 1, LIKE_LIBRARY(log1p)},
    {"Pow", 1, 1, FORMULA(pow(x, y)), EXACT(std::pow(x, y)), 2},
    {"Sigmoid", 3, 3, FORMULA(sigmoid(x)), EXACT(1 / (1 + std::exp(-x)))},
    {"Softplus", 2.5, 2.5, FORMULA(softplus(x)), EXACT(std::fmax(x, 0) + std::log1p(std::exp(-std::abs(x))))},
    {"Sin", 1, 1, LIKE_LIBRARY(sin)},
    {"Cos", 1, 1, LIKE_LIBRARY(cos)},
    {"Tan", 3, 3, LIKE_LIBRARY(tan)},
    {"Asin", 2.5, 2.5, LIKE_LIBRARY(asin)},
    {"Acos", 2.5, 2.5, LIKE_LIBRARY(acos)},
    {"Atan", 2, 2, LIKE_LIBRARY(atan)},
    {"Atan2", 2, 2, FORMULA(atan2(x, y)), EXACT(std::atan2(x, y)), 2},
    {"Sinh", 3, 3, LIKE_LIBRARY(sinh)},
    {"Cosh", 2, 2, LIKE_LIBRARY(cosh)},
    {"Tanh", 3, 3, LIKE_LIBRARY(tanh)},
    {"Asinh", 2, 2, LIKE_LIBRARY(asinh)},
    {"Acosh", 2.5, 2.5, LIKE_LIBRARY(acosh)},
    {"Atanh", 2.5, 2.5, LIKE_LIBRARY(atanh)},
    {"Erf", 1.5, 1.5, LIKE_LIBRARY(erf)},
    {"Erfc", 4.5, 4.5, LIKE_LIBRARY(erfc)},
    {"Erfinv", 1, 6, FORMULA(erfinv(x)), EXACT(exact_erfinv(x))},
    {"Ndtri", 1, 8, FORMULA(ndtri(x)), EXACT(exact_ndtri(x))},
    {"Lgamma", 1, 8, LIKE_LIBRARY(lgamma)},
    {"Digamma", 1, 8, FORMULA(digamma(x)), EXACT(exact_digamma(x))},
};

void PrintTo(const Function& function, std::ostream* out) { *out << function.op; }

// Where a function is a difference of larger terms, its error is measured in the last place of this much at least.
Exact error_floor(std::string_view op, Exact x) {
  if (op == "Digamma") return x < 0 ? 1 + std::log1p(-x) : x > 1.4L && x < 1.5L ? 0.0625L : 0;
  return op == "Lgamma" && x < 0 ? 1 + std::abs(std::lgamma(1 - x)) : 0;
}

template <class T>
double error_in_ulps(T actual, Exact exact, Exact floor) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(exact) || std::isnan(actual)) return std::isnan(exact) && std::isnan(actual) ? 0 : kInfinity;
  if (std::isinf(static_cast<T>(exact))) return actual == static_cast<T>(exact) ? 0 : kInfinity;
  if (exact == 0 && actual == 0) return std::signbit(exact) == std::signbit(actual) ? 0 : kInfinity;
  const int exponent = std::ilogb(std::fmax(std::fmax(std::abs(exact), floor), Limits::min()));
  return static_cast<double>(std::ldexp(std::abs(actual - exact), Limits::digits - 1 - exponent));
}

// Each special value, or pair of them, then a mix of random bit patterns and numbers of ordinary size.
template <class T>
Tensor arguments(int position) {
  using Limits = std::numeric_limits<T>;
  const T specials[] = {0,
                        Limits::denorm_min(),
                        Limits::min(),
                        0.5,
                        1,
                        2,
                        3,
                        T(kPi / 2),
                        T(kPi),
                        89,
                        710,
                        Limits::max(),
                        Limits::infinity(),
                        Limits::quiet_NaN()};
  const int64_t signed_count = 2 * std::ssize(specials);
  const char* samples = std::getenv("RUNNEL_ACCURACY_SAMPLES");
  Tensor result(kDTypeOf<T>, {signed_count * signed_count + (samples ? std::atoll(samples) : 8001)});
  Random random(position + 1);
  for (int64_t i = 0; i < result.size(); ++i) {
    const int64_t index = position == 0 ? i : i / signed_count;
    const double scales[] = {1.2, 6, std::exp2(random.uniform(-8, 10)), std::exp2(random.uniform(-30, 34))};
    T& value = result.data<T>()[i];
    if (i < signed_count * signed_count) {
      value = std::copysign(specials[index % signed_count / 2], index % 2 == 0 ? T(1) : T(-1));
    } else if (index % 5 == 4) {
      value = numerics::from_bits(static_cast<decltype(numerics::to_bits(value))>(random.bits()));
    } else {
      value = static_cast<T>(random.uniform() * scales[index % 5]);
    }
  }
  return result;
}

template <class T>
void check(const Function& function, T (*formula)(T, T), double bound) {
  std::vector<Tensor> inputs = {arguments<T>(0), arguments<T>(1)};
  const std::span<const T> xs = inputs[0].values<T>();
  const std::span<const T> ys = inputs[1].values<T>();
  const Tensor result = run_op(function.op, {inputs.begin(), inputs.begin() + function.arity})[0];
  double worst = 0;
  for (size_t i = 0; i < xs.size(); ++i) {
    const T actual = result.data<T>()[i];
    ASSERT_EQ(numerics::to_bits(actual), numerics::to_bits(canonical(formula(xs[i], ys[i])))) << xs[i] << ", " << ys[i];
    // A signalling NaN would make the library's pow forget its special cases.
    const Exact exact = function.exact(canonical(xs[i]), canonical(ys[i]));
    const double error = error_in_ulps(actual, exact, error_floor(function.op, xs[i]));
    ASSERT_LE(error, bound) << cat("at ", xs[i], ", ", ys[i], " the result is ", actual);
    worst = std::fmax(worst, error);
  }
  ::testing::Test::RecordProperty("worst_ulps", cat(static_cast<float>(worst)));
}

using RealFunction = ::testing::TestWithParam<Function>;
INSTANTIATE_TEST_SUITE_P(, RealFunction, ::testing::ValuesIn(kFunctions), ::testing::PrintToStringParamName());

TEST_P(RealFunction, InFloat) { check(GetParam(), GetParam().in_float, GetParam().float_bound); }
TEST_P(RealFunction, InDouble) { check(GetParam(), GetParam().in_double, GetParam().double_bound); }

TEST(Pow, IsExactWhereTheResultIsRepresentable) {
  for (int base = 2; base < 300; ++base) {
    double expected = base;
    for (int exponent = 1; expected < 0x1p53; ++exponent, expected *= base) {
      ASSERT_EQ(numerics::pow<double>(base, exponent), expected) << base << "^" << exponent;
      if (expected > 0x1p24) continue;
      ASSERT_EQ(numerics::pow<float>(base, exponent), expected) << base << "^" << exponent;
    }
  }
}

template <class T>
void expect_accurate_near_multiples_of_half_pi() {
  Random random(1);
  for (int i = 0; i < 20000; ++i) {
    const auto x = static_cast<T>(std::floor(std::exp2(random.uniform(0, sizeof(T) == 4 ? 20 : 34))) * kPi / 2);
    ASSERT_LE(error_in_ulps(numerics::sin(x), std::sin(Exact{x}), 0), 1) << cat(x);
    ASSERT_LE(error_in_ulps(numerics::cos(x), std::cos(Exact{x}), 0), 1) << cat(x);
  }
}

TEST(SineAndCosine, KeepTheirAccuracyNearTheirZeros) {
  expect_accurate_near_multiples_of_half_pi<float>();
  expect_accurate_near_multiples_of_half_pi<double>();
  const double nearest_of_all = std::ldexp(6381956970095103.0, 797);
  EXPECT_LE(error_in_ulps(numerics::cos(nearest_of_all), std::cos(Exact{nearest_of_all}), 0), 1);
}

Exact exact_zeta(Exact s, Exact q) {
  Exact sum = 0;
  for (int k = 0; k < 400; ++k) sum += std::pow(q + k, -s);
  const Exact a = q + 400;
  const Exact third = s * (s + 1) * (s + 2) / (a * a * a);
  return sum + std::pow(a, -s) *
                   (a / (s - 1) + 0.5L + s / a / 12 - third / 720 + third * (s + 3) * (s + 4) / (a * a) / 30240);
}

TEST(Zeta, MatchesItsSeries) {
  Random random(1);
  for (int i = 0; i < 300; ++i) {
    const bool is_negative = i % 4 == 0;
    const double s = is_negative ? 2.0 * static_cast<double>(random.between(1, 4)) : random.uniform(1.01, 20);
    const double q = is_negative ? random.uniform(-20, 0) : std::exp2(random.uniform(-6, 10));
    ASSERT_NEAR(numerics::zeta(s, q) / exact_zeta(s, q), 1, 1e-14) << s << ", " << q;
  }
  EXPECT_EQ(numerics::zeta(1.0, 2.0), kInfinity);
  EXPECT_TRUE(std::isnan(numerics::zeta(0.5, 2.0)));
  EXPECT_TRUE(std::isnan(numerics::zeta(2.5, -0.5)));
}

TEST(Polygamma, HasItsKnownValues) {
  EXPECT_EQ(numerics::polygamma(0.0, 3.5), numerics::digamma(3.5));
  EXPECT_NEAR(numerics::polygamma(1.0, 1.0), kPi * kPi / 6, 1e-15);
  EXPECT_NEAR(numerics::polygamma(2.0, 1.0), -2 * 1.2020569031595942854, 1e-15);
  EXPECT_NEAR(numerics::polygamma(3.0, 0.5), kPi * kPi * kPi * kPi, 1e-13);
  EXPECT_TRUE(std::isnan(numerics::polygamma(1.5, 1.0)));
}

}  // namespace
}  // namespace runnel::test
