#include <cmath>

#include "support/op_test.h"

namespace runnel::test {
namespace {

Tensor zeros(const Dims& shape) { return Tensor::zeros(DType::kFloat, shape); }

class Normalization : public DeviceTest {
 protected:
  static ::testing::AssertionResult is_refused(std::string_view op, const std::vector<Tensor>& inputs,
                                               const Attrs& attrs, std::string_view fragment) {
    return fails_with(Code::kInvalidArgument, {fragment}, [&] { run(op, inputs, attrs); });
  }
};

using BatchNorm = Normalization;
RUNNEL_ON_EACH_DEVICE(BatchNorm);

TEST_P(BatchNorm, TrainsOnTheBatchAndUpdatesTheRunningStatistics) {
  const Attrs attrs{{"epsilon", 0.0F}, {"exponential_avg_factor", 0.25F}};
  const auto results = run_all("FusedBatchNormV3",
                               {floats({2, 1, 1, 2}, {1, 10, 3, 20}), floats({2}, {2, 3}), floats({2}, {1, 0}),
                                floats({2}, {6, 3}), floats({2}, {2, 10})},
                               attrs);
  EXPECT_TRUE(near(results[0], floats({2, 1, 1, 2}, {-1, -3, 3, 3})));
  EXPECT_EQ(results[1], floats({2}, {5, 6}));
  EXPECT_EQ(results[2], floats({2}, {2, 20}));  // the batch's variance is unbiased here
  EXPECT_EQ(results[3], floats({2}, {2, 15}));
  EXPECT_EQ(results[4], floats({2}, {1, 25}));
}

TEST_P(BatchNorm, InfersWithTheGivenStatisticsInEitherFormat) {
  const auto infer = [](const Tensor& x, const char* format) {
    return run("FusedBatchNormV2",
               {x, floats({2}, {2, 3}), floats({2}, {1, 0}), floats({2}, {1, 2}), floats({2}, {3, 8})},
               {{"epsilon", 1.0F}, {"is_training", false}, {"data_format", format}});
  };
  EXPECT_EQ(infer(floats({1, 1, 2, 2}, {1, 2, 3, 5}), "NHWC"), floats({1, 1, 2, 2}, {1, 0, 3, 3}));
  EXPECT_EQ(infer(tensor(DType::kHalf, {1, 2, 1, 2}, {1, 3, 2, 5}), "NCHW"),
            tensor(DType::kHalf, {1, 2, 1, 2}, {1, 3, 0, 3}));
}

TEST_P(BatchNorm, HasAnEarlyFormWhoseScaleIsOptional) {
  const std::vector<Tensor> inputs = {floats({1, 1, 2, 2}, {1, 2, 3, 5}), floats({2}, {1, 2}), floats({2}, {3, 8}),
                                      floats({2}, {1, 0}), floats({2}, {2, 3})};
  for (const bool scales : {false, true}) {
    const Attrs attrs = {{"variance_epsilon", 1.0F}, {"scale_after_normalization", scales}};
    EXPECT_TRUE(near(run("BatchNormWithGlobalNormalization", inputs, attrs),
                     scales ? floats({1, 1, 2, 2}, {1, 0, 3, 3}) : floats({1, 1, 2, 2}, {1, 0, 2, 1})));
    EXPECT_TRUE(op_gradients_match("BatchNormWithGlobalNormalization", inputs, attrs, 1, 1e-2, 1e-2));
  }
}

TEST_P(BatchNorm, KeepsItsPrecisionFarFromZero) {
  const Tensor one = floats({1}, {1});
  const auto results =
      run_all("FusedBatchNorm", {floats({2, 1, 1, 1}, {1e6 - 1, 1e6 + 1}), one, one, zeros({0}), zeros({0})});
  EXPECT_EQ(results[4], one);
}

TEST_P(BatchNorm, HasNoStatisticsForAnEmptyBatch) {
  const auto results = run_all("FusedBatchNorm", {zeros({0, 2, 2, 1}), zeros({1}), zeros({1}), zeros({0}), zeros({0})});
  EXPECT_TRUE(std::isnan(numbers(results[1])[0]) && std::isnan(numbers(results[2])[0]));
}

TEST_P(BatchNorm, ChecksShapes) {
  const Tensor x = zeros({1, 2, 2, 3});
  const Tensor good = zeros({3});
  EXPECT_TRUE(is_refused("FusedBatchNorm", {zeros({2, 3}), good, good, good, good}, {}, "rank 4"));
  EXPECT_TRUE(is_refused("FusedBatchNorm", {x, zeros({2}), good, good, good}, {}, "scale"));
  EXPECT_TRUE(is_refused("FusedBatchNorm", {x, good, good, zeros({0}), good}, {{"is_training", false}}, "mean"));
  EXPECT_TRUE(is_refused("FusedBatchNormGrad", {zeros({1, 2, 1, 3}), x, good, good, good}, {}, "y_backprop"));
}

TEST(BatchNormRules, GradientsMatch) {
  Random random(1);
  for (const bool is_training : {true, false}) {
    for (const char* format : {"NHWC", "NCHW"}) {
      const auto formula = [&](Scope& scope, const std::vector<Value>& in) {
        const Value statistics = scope.constant(floats({2}, {0.5, 2}));
        return scope.op("FusedBatchNormV3", {in[0], in[1], in[2], statistics, statistics},
                        {{"is_training", is_training}, {"data_format", format}, {"epsilon", 0.25F}});
      };
      const std::vector<Tensor> inputs{random.tensor(DType::kFloat, {2, 2, 2, 2}), random.tensor(DType::kFloat, {2}),
                                       random.tensor(DType::kFloat, {2})};
      EXPECT_TRUE(gradients_match(formula, inputs, 2, 3e-3, 1e-2)) << is_training << format;
    }
  }
}

using Lrn = Normalization;
RUNNEL_ON_EACH_DEVICE(Lrn);

TEST_P(Lrn, DividesByAPowerOfTheWindowsEnergy) {
  for (const float beta : {0.5F, 0.75F, 1.25F}) {
    const Attrs attrs{{"depth_radius", 1}, {"bias", 2.0F}, {"alpha", 0.5F}, {"beta", beta}};
    const auto y = [&](double x, double energy) { return x * std::pow(2 + 0.5 * energy, -beta); };
    EXPECT_TRUE(near(run("LRN", {floats({1, 1, 1, 4}, {1, -2, 3, 4})}, attrs),
                     floats({1, 1, 1, 4}, {y(1, 5), y(-2, 14), y(3, 29), y(4, 25)})));
    EXPECT_TRUE(op_gradients_match("LRN", {Random(2).tensor(DType::kFloat, {1, 2, 1, 4})}, attrs, 2, 2e-3, 1e-2));
  }
  EXPECT_TRUE(is_refused("LRN", {zeros({1, 1, 1, 2})}, {{"depth_radius", -1}}, "depth_radius"));
  EXPECT_TRUE(is_refused("LRNGrad", {zeros({1, 1, 1, 2}), zeros({1, 1, 1, 3}), zeros({1, 1, 1, 2})}, {}, "same shape"));
}

}  // namespace
}  // namespace runnel::test
