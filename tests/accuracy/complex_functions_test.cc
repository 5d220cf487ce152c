// The complex functions against std::complex<long double>, relative to the magnitude of the result.
#include <complex>
#include <limits>

#include "support/op_test.h"

namespace runnel::test {
namespace {

using Exact = std::complex<long double>;

struct Function {
  const char* op;
  Exact (*exact)(Exact);
};

#define EXACT(...) [](Exact z) -> Exact { return __VA_ARGS__; }

const Function kFunctions[] = {
    {"Exp", EXACT(std::exp(z))},
    {"Expm1", EXACT(2.0L * std::exp(z / 2.0L) * std::sinh(z / 2.0L))},
    {"Log", EXACT(std::log(z))},
    {"Log1p", EXACT(std::abs(z) < 0.5L ? 2.0L * std::atanh(z / (z + 2.0L)) : std::log(z + 1.0L))},
    {"Sqrt", EXACT(std::sqrt(z))},
    {"Rsqrt", EXACT(1.0L / std::sqrt(z))},
    {"Reciprocal", EXACT(1.0L / z)},
    {"Sign", EXACT(z / std::abs(z))},
    {"Sin", EXACT(std::sin(z))},
    {"Cos", EXACT(std::cos(z))},
    {"Tan", EXACT(std::tan(z))},
    {"Sinh", EXACT(std::sinh(z))},
    {"Cosh", EXACT(std::cosh(z))},
    {"Tanh", EXACT(std::tanh(z))},
    {"Asin", EXACT(std::asin(z))},
    {"Acos", EXACT(std::acos(z))},
    {"Atan", EXACT(std::atan(z))},
    {"Asinh", EXACT(std::asinh(z))},
    {"Acosh", EXACT(std::acosh(z))},
    {"Atanh", EXACT(std::atanh(z))},
};

void PrintTo(const Function& function, std::ostream* out) { *out << function.op; }

void check(const Function& function, DType dtype, double tolerance) {
  // Both sides of every branch cut, then random points.
  std::vector<double> parts;
  for (const double position : {-3.0, -0.25, 0.25, 3.0}) {
    for (const double zero : {0.0, -0.0}) parts.insert(parts.end(), {position, zero, zero, position});
  }
  Random random(1);
  while (parts.size() < 4000) parts.push_back(random.uniform() * std::exp2(random.uniform(-12, 6)));
  const Tensor input = tensor(dtype, {std::ssize(parts) / 2}, parts);
  const std::vector<double> z = numbers(input);
  const std::vector<double> w = numbers(run_op(function.op, {input})[0]);
  for (size_t i = 0; i < z.size(); i += 2) {
    const Exact exact = function.exact({z[i], z[i + 1]});
    ASSERT_LE(std::abs(Exact(w[i], w[i + 1]) - exact), tolerance * std::abs(exact)) << cat("at ", z[i], ", ", z[i + 1]);
  }
}

using ComplexFunction = ::testing::TestWithParam<Function>;
INSTANTIATE_TEST_SUITE_P(, ComplexFunction, ::testing::ValuesIn(kFunctions), ::testing::PrintToStringParamName());

TEST_P(ComplexFunction, InFloat) { check(GetParam(), DType::kComplex64, 2 * std::numeric_limits<float>::epsilon()); }
TEST_P(ComplexFunction, InDouble) { check(GetParam(), DType::kComplex128, 6 * std::numeric_limits<double>::epsilon()); }

Tensor complexes(const std::vector<double>& parts) {
  return tensor(DType::kComplex128, {std::ssize(parts) / 2}, parts);
}

TEST(ComplexArithmetic, NeitherOverflowsNorUnderflowsEarly) {
  const Tensor extremes = complexes({0x3p1000, 0x4p1000, 0x3p-1070, 0x4p-1070});
  EXPECT_EQ(run_op("ComplexAbs", {extremes}, {{"Tout", DType::kDouble}})[0],
            tensor(DType::kDouble, {2}, {0x5p1000, 0x5p-1070}));
  EXPECT_EQ(run_op("Sqrt", {extremes})[0], complexes({0x2p500, 0x1p500, 0x2p-535, 0x1p-535}));
  EXPECT_TRUE(
      near(run_op("RealDiv", {complexes({3e300, 4e300}), complexes({4e300, -3e300})})[0], complexes({0, 1}), 1e-15));
}

TEST(ComplexArithmetic, PowersAndSigmoidHaveKnownValues) {
  EXPECT_TRUE(near(run_op("Pow", {complexes({0, 1, 0, 0, 0, 0, 1, 1}), complexes({0, 1, 0, 0, 2, 1, 2, 0})})[0],
                   complexes({0.20787957635076193, 0, 1, 0, 0, 0, 0, 2}), 1e-15));
  EXPECT_TRUE(near(run_op("Sigmoid", {complexes({0, 1.5707963267948966, -800, 1, 800, 1})})[0],
                   complexes({0.5, 0.5, 0, 0, 1, 0}), 1e-15));
}

}  // namespace
}  // namespace runnel::test
