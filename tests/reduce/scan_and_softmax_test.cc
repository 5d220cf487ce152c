#include <cmath>

#include "support/op_test.h"

namespace runnel::test {
namespace {

constexpr double kInfinity = INFINITY;

std::vector<Attrs> scan_modes() {
  std::vector<Attrs> modes;
  for (const bool exclusive : {false, true}) {
    for (const bool reverse : {false, true}) modes.push_back({{"exclusive", exclusive}, {"reverse", reverse}});
  }
  return modes;
}

// Along axis 1 of 3.
Tensor reference_scan(const Tensor& input, const Attrs& mode, double start, double (*step)(double, double)) {
  std::vector<double> values = numbers(input);
  const int64_t length = input.dim(1);
  const int64_t inner = input.dim(2);
  for (int64_t line = 0; line < input.dim(0) * inner; ++line) {
    double so_far = start;
    for (int64_t i = 0; i < length; ++i) {
      double& value =
          values[(line / inner * length + (mode.get_bool("reverse") ? length - 1 - i : i)) * inner + line % inner];
      const double next = step(so_far, value);
      value = mode.get_bool("exclusive") ? so_far : next;
      so_far = next;
    }
  }
  return tensor(input.dtype(), input.shape(), values);
}

using Scans = DeviceTest;
RUNNEL_ON_EACH_DEVICE(Scans);

TEST_P(Scans, AreOneChainAlongAnyAxis) {
  const Tensor axis = ints({}, {-2});
  for (const Dims& shape : {Dims{3, 40, 1}, Dims{2, 9, 3}, Dims{2, 5, 300}, Dims{2, 1, 2}, Dims{2, 0, 2}}) {
    const Tensor input = Random(1).tensor(DType::kDouble, shape);
    for (const Attrs& mode : scan_modes()) {
      EXPECT_EQ(run("Cumsum", {input, axis}, mode),
                reference_scan(input, mode, 0, [](double a, double b) { return a + b; }));
      EXPECT_EQ(run("Cumprod", {input, axis}, mode),
                reference_scan(input, mode, 1, [](double a, double b) { return a * b; }));
      const auto log_add = [](double a, double b) { return std::log(std::exp(a) + std::exp(b)); };
      EXPECT_TRUE(near(run("CumulativeLogsumexp", {input, axis}, mode),
                       reference_scan(input, mode, -kInfinity, log_add), 1e-13));
    }
  }
}

TEST_P(Scans, HalfTypesAccumulateInFloatAndIntegersWrap) {
  const Tensor axis = ints({}, {0});
  EXPECT_EQ(run("Cumsum", {tensor(DType::kBfloat16, {3}, {256, 1, 1}), axis}),
            tensor(DType::kBfloat16, {3}, {256, 256, 258}));
  EXPECT_EQ(run_op("Cumprod", {tensor(DType::kInt8, {2}, {-100, 2}), axis})[0], tensor(DType::kInt8, {2}, {-100, 56}));
  EXPECT_EQ(run("CumulativeLogsumexp", {floats({3}, {-kInfinity, -kInfinity, 1000}), axis}),
            floats({3}, {-kInfinity, -kInfinity, 1000}));
  EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"out of range"}, [&] { run("Cumsum", {floats({}, {1}), axis}); }));
}

TEST(ScanRules, GradientsMatchDifferences) {
  Random random(2);
  const Tensor axis = ints({}, {1});
  for (const Attrs& mode : scan_modes()) {
    EXPECT_TRUE(op_gradients_match("Cumsum", {random.tensor(DType::kDouble, {2, 3}), axis}, mode));
    EXPECT_TRUE(op_gradients_match("Cumprod", {random.tensor(DType::kComplex128, {2, 3}), axis}, mode));
    EXPECT_TRUE(op_gradients_match("Cumprod", {tensor(DType::kDouble, {1, 4}, {2, 0, 3, 5}), axis}, mode));
    EXPECT_TRUE(op_gradients_match("Cumprod", {tensor(DType::kDouble, {1, 5}, {2, 0, 3, 0, 5}), axis}, mode, 1));
    if (!mode.get_bool("exclusive")) {
      EXPECT_TRUE(op_gradients_match("CumulativeLogsumexp", {random.tensor(DType::kDouble, {2, 3}), axis}, mode));
    }
  }
}

std::vector<double> reference_log_softmax(const Tensor& logits) {
  std::vector<double> values = numbers(logits);
  const int64_t length = logits.shape().back();
  for (size_t start = 0; start < values.size(); start += length) {
    long double sum = 0;
    for (int64_t i = 0; i < length; ++i) sum += std::exp(static_cast<long double>(values[start + i]));
    for (int64_t i = 0; i < length; ++i) values[start + i] -= static_cast<double>(std::log(sum));
  }
  return values;
}

using Softmax = DeviceTest;
RUNNEL_ON_EACH_DEVICE(Softmax);

TEST_P(Softmax, MatchesTheDefinition) {
  for (const auto& [dtype, tolerance] :
       {std::pair{DType::kFloat, 1e-6}, {DType::kDouble, 1e-14}, {DType::kHalf, 1e-3}}) {
    for (const Dims& shape : {Dims{1}, Dims{700, 2}, Dims{2, 3, 5}, Dims{40, 19}, Dims{3, 2500}, Dims{4, 0}}) {
      const Tensor logits = Random(3).tensor(dtype, shape, 200, 208);
      std::vector<double> expected = reference_log_softmax(logits);
      EXPECT_TRUE(near(run("LogSoftmax", {logits}), tensor(dtype, shape, expected), 10 * tolerance));
      for (double& value : expected) value = std::exp(value);
      EXPECT_TRUE(near(run("Softmax", {logits}), tensor(dtype, shape, expected), 10 * tolerance));
    }
  }
}

TEST_P(Softmax, ARowDoesNotDependOnItsNeighbours) {
  for (const int64_t length : {3, 21, 1500}) {
    const Tensor logits = Random(4).tensor(DType::kFloat, {30, length}, -9, 9);
    EXPECT_EQ(run("Softmax", {logits}).part(17 * length, {length}),
              run("Softmax", {logits.part(17 * length, {length})}));
  }
  EXPECT_TRUE(near(run("Softmax", {floats({2, 2}, {-kInfinity, 5, NAN, 1})}), floats({2, 2}, {0, 1, NAN, NAN}), 0));
}

using CrossEntropy = DeviceTest;
RUNNEL_ON_EACH_DEVICE(CrossEntropy);

TEST_P(CrossEntropy, BothFormsMatchTheDefinition) {
  const Tensor logits = Random(5).tensor(DType::kFloat, {3, 4}, -5, 5);
  const std::vector<double> logs = reference_log_softmax(logits);
  const std::vector<double> one_hot = {0, 0, 1, 0, 1, 0, 0, 0, 0, 0, 0, 1};
  std::vector<double> backprop;
  for (size_t i = 0; i < logs.size(); ++i) backprop.push_back(std::exp(logs[i]) - one_hot[i]);
  for (const auto& results : {run_all("SoftmaxCrossEntropyWithLogits", {logits, floats({3, 4}, one_hot)}),
                              run_all("SparseSoftmaxCrossEntropyWithLogits", {logits, ints({3}, {2, 0, 3})})}) {
    EXPECT_TRUE(near(results[0], floats({3}, {-logs[2], -logs[4], -logs[11]})));
    EXPECT_TRUE(near(results[1], floats({3, 4}, backprop)));
  }
  EXPECT_TRUE(near(run("SoftmaxCrossEntropyWithLogits", {logits, floats({4}, {1, 0, 0, 0})}),
                   floats({3}, {-logs[0], -logs[4], -logs[8]})));
}

TEST_P(CrossEntropy, RefusesLabelsOutOfRange) {
  for (const double label : {-1, 2}) {
    EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"label", "[0, 2)"}, [&] {
      run("SparseSoftmaxCrossEntropyWithLogits", {floats({1, 2}, {1, 2}), ints({1}, {label})});
    }));
  }
}

TEST(SoftmaxRules, GradientsMatchDifferences) {
  const Tensor logits = Random(6).tensor(DType::kDouble, {2, 3});
  EXPECT_TRUE(op_gradients_match("Softmax", {logits}, {}, 3));
  EXPECT_TRUE(op_gradients_match("LogSoftmax", {logits}));
  EXPECT_TRUE(op_gradients_match("SparseSoftmaxCrossEntropyWithLogits", {logits, ints({2}, {2, 0})}));
  // The op's own backprop assumes labels that sum to 1.
  const Formula dense = [](Scope& scope, const std::vector<Value>& inputs) {
    return scope.op("SoftmaxCrossEntropyWithLogits", {inputs[0], scope.op("Softmax", {inputs[1]})});
  };
  EXPECT_TRUE(gradients_match(dense, {logits, Random(7).tensor(DType::kDouble, {1, 3})}));
}

}  // namespace
}  // namespace runnel::test
