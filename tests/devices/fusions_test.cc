// Patterns of nodes that the planner runs as one kernel, which must have the bits of the separate ops.
#include <limits>

#include "session/session.h"
#include "support/op_test.h"
#include "support/step_log.h"

namespace runnel::test {
namespace {

class Fusion : public DeviceTest {
 protected:
  // Returns the ops that ran with the optimiser on.
  static std::string expect_same_bits(const std::function<Value(TestGraph&, const Value&)>& build,
                                      const Tensor& input) {
    const auto seen = std::make_shared<StepLog>();
    std::vector<Tensor> results;
    for (const bool optimize : {true, false}) {
      SessionConfig config;
      config.optimize = optimize;
      TestGraph g(optimize ? device() : kCpu, config);
      if (optimize) g.session().observe(seen);
      const Value x = g.placeholder(DType::kFloat);
      results.push_back(g.fetch(build(g, x), {{x, input}}));
    }
    EXPECT_EQ(results[0], results[1]) << cat(input.shape());
    return seen->ops;
  }

  static Value normalise(TestGraph& g, const Value& x, const Dims& weight_shape, int axis, bool negates_mean) {
    const auto mean_of = [&](const Value& v) { return g.op("Mean", {v, g.ints({axis})}, {{"keep_dims", true}}); };
    const Value mean = mean_of(x);
    const Value root = g.op("Rsqrt", {mean_of(g.op("SquaredDifference", {x, mean})) + 1e-3});
    const Value factor = root * g.constant(Random(1).tensor(DType::kFloat, weight_shape));
    const Value offset = g.constant(Random(2).tensor(DType::kFloat, weight_shape));
    return x * factor + (negates_mean ? -mean * factor + offset : offset - mean * factor);
  }
};
RUNNEL_ON_EACH_DEVICE(Fusion);

TEST_P(Fusion, ALayerNormIsOneStepAtAnyLength) {
  for (const int64_t length : {1, 5, 32, 257, 768, 1025, 3000}) {
    const Tensor input = Random(length).tensor(DType::kFloat, {3, 7, length});
    input.data<float>()[0] = std::numeric_limits<float>::infinity();
    const bool is_odd = length % 2 == 1;
    const auto build = [&](TestGraph& g, const Value& x) { return normalise(g, x, {length}, is_odd ? -1 : 2, is_odd); };
    EXPECT_EQ(expect_same_bits(build, input), "_Pointwise ");
  }
}

TEST_P(Fusion, ALayerNormTakesAnyBroadcastButOnlyTheLastAxis) {
  const Tensor input = Random(3).tensor(DType::kFloat, {4, 4});
  const std::pair<Dims, int> forms[] = {{{4}, 0}, {{4, 1}, 1}, {{1, 1, 4}, 1}, {{}, 1}};
  for (const auto& form : forms) {
    const auto build = [&](TestGraph& g, const Value& x) { return normalise(g, x, form.first, form.second, false); };
    EXPECT_EQ(expect_same_bits(build, input) == "_Pointwise ", form.second == 1);
  }
}

TEST_P(Fusion, TheBiasOfAReshapedProductJoinsItOnlyIfItSpansTheRows) {
  const Tensor input = Random(4).tensor(DType::kFloat, {4, 5});
  for (const Dims& bias_shape : {Dims{2, 3}, Dims{3}, Dims{2, 1, 3}}) {
    const auto build = [&](TestGraph& g, const Value& x) {
      const Value product = g.op("MatMul", {x, g.constant(Random(5).tensor(DType::kFloat, {5, 6}))});
      return g.reshape(product, g.ints({2, 2, 2, 3})) + g.constant(Random(6).tensor(DType::kFloat, bias_shape));
    };
    EXPECT_EQ(expect_same_bits(build, input), bias_shape.size() == 2 ? "_Contraction " : "MatMul AddV2 ");
  }
}

TEST_P(Fusion, AFewRowsTimesAMatrixTakeTheirEpilogue) {
  const Dims sizes[] = {{1, 768, 2304}, {2, 1100, 3076}, {3, 260, 1100}, {1, 3076, 12}, {3, 4, 4},
                        {8, 132, 20},   {9, 1536, 384},  {16, 8192, 16}, {2, 8196, 8}};
  for (const Dims& n : sizes) {
    const auto build = [&](TestGraph& g, const Value& x) {
      const auto given = [&](const Dims& shape) {
        return g.constant(Random(shape.size()).tensor(DType::kFloat, shape));
      };
      return g.op("Relu", {g.op("MatMul", {x, given({n[1], n[2]})}) + given({n[2]}) + given({n[0], n[2]})});
    };
    expect_same_bits(build, Random(0).tensor(DType::kFloat, {n[0], n[1]}));
  }
}

TEST_P(Fusion, ADilatedConvolutionNeedsNoCopiesUnlessItCropsIntoTheImage) {
  const Tensor input = Random(7).tensor(DType::kFloat, {2, 7, 8, 3});
  for (const std::string op : {"Conv2D", "DepthwiseConv2dNative"}) {
    for (const double top_crop : {0, 1, 3}) {
      const auto build = [&](TestGraph& g, const Value& x) {
        const Value blocks = g.ints({2, 3});
        const Value split = g.op("SpaceToBatchND", {x, blocks, g.constant(ints({2, 2}, {2, 3, 3, 4}))});
        const Value filter = g.constant(Random(8).tensor(DType::kFloat, {3, 2, 3, 4}));
        const Value y = g.op(op, {split, filter}, {{"strides", Dims{1, 1, 1, 1}}, {"padding", "VALID"}});
        return g.op("BatchToSpaceND", {y, blocks, g.constant(ints({2, 2}, {top_crop, 1, 0, 1}))});
      };
      EXPECT_EQ(expect_same_bits(build, input), top_crop <= 2 ? op + " " : "SpaceToBatchND " + op + " BatchToSpaceND ");
    }
  }
}

}  // namespace
}  // namespace runnel::test
