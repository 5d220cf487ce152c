// The shape rules and gradients of pooling ops.
#include <limits>

#include "fixes/pooling/reference.h"

namespace runnel::test {
namespace {

// All distinct and far apart, so that a finite difference changes no winner.
Tensor shuffled(DType dtype, const Dims& shape) {
  std::vector<double> values(element_count(shape));
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(i * 37 % 101) / 16 - 3;
  return tensor(dtype, shape, values);
}

// Squaring keeps the higher orders from vanishing.
::testing::AssertionResult three_orders_match(const std::string& op, const PoolCase& pool, const Attrs& attrs) {
  const Formula squared = [&](Scope& scope, const std::vector<Value>& inputs) {
    std::vector<Value> operands = inputs;
    if (!attrs.has("ksize")) operands.insert(operands.end(), {scope.ints(pool.ksize), scope.ints(pool.strides)});
    const Value pooled = scope.op(op, operands, attrs);
    return pooled * pooled;
  };
  if (op == "MaxPool3D") return gradients_match(squared, {shuffled(DType::kFloat, pool.shape)}, 3, 2e-2, 1e-2);
  return gradients_match(squared, {shuffled(DType::kDouble, pool.shape)}, 3);
}

TEST(PoolingGradients, MatchFiniteDifferences) {
  const PoolCase overlapping{{1, 4, 3, 2}, {1, 3, 2, 1}, {1, 2, 1, 1}, "SAME"};
  const PoolCase planar{{1, 2, 3, 4}, {1, 1, 2, 2}, {1, 1, 1, 1}, "VALID", "NCHW"};
  const PoolCase volume{{1, 2, 3, 2, 1}, {1, 2, 2, 1, 1}, {1, 1, 1, 1, 1}, "SAME", "NDHWC"};
  for (const PoolCase& pool : {overlapping, planar, volume}) {
    EXPECT_TRUE(three_orders_match(pool.op("MaxPool"), pool, pool.attrs())) << pool.description();
    EXPECT_TRUE(three_orders_match(pool.op("AvgPool"), pool, pool.attrs())) << pool.description();
  }
  EXPECT_TRUE(three_orders_match("MaxPoolV2", overlapping, {{"padding", "SAME"}}));
  EXPECT_TRUE(three_orders_match("MaxPoolWithArgmax", overlapping,
                                 overlapping.attrs().subset({"ksize", "strides", "padding"})));
  const PoolCase padded{{1, 3, 3, 2}, {1, 3, 2, 1}, {1, 2, 1, 1}, "EXPLICIT", "NHWC", {0, 0, 2, 1, 0, 1, 0, 0}};
  EXPECT_TRUE(three_orders_match("MaxPool", padded, padded.attrs()));
}

TEST(PoolingGradients, ExplicitPaddingDoesNotWinAtSecondOrder) {
  const PoolCase pool{{1, 1, 2, 1}, {1, 1, 2, 1}, {1, 1, 1, 1}, "EXPLICIT", "NHWC", {0, 0, 0, 0, 1, 0, 0, 0}};
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  TestGraph graph;
  const Value x = graph.constant(floats(pool.shape, {-kInfinity, -kInfinity}));
  const Value dy = graph.constant(floats(pool.shape, {1, 1}));
  const Value dx = graph.op("MaxPoolGrad", {x, x, dy}, pool.attrs());
  const Value weighted = dx * graph.constant(floats(pool.shape, {5, 7}));
  EXPECT_EQ(graph.fetch(graph.gradients({weighted}, {dy}).at(0)), floats(pool.shape, {5, 5}));
}

TEST(PoolingShapes, KeepWhatIsKnown) {
  const Attrs attrs = PoolCase{{}, {1, 3, 3, 1}, {1, 2, 2, 1}, "SAME"}.attrs();
  const PartialShape partial = Dims{kUnknownDim, 7, kUnknownDim, 5};
  EXPECT_EQ(static_shape("MaxPool", {partial}, attrs), "[?,4,?,5]");
  EXPECT_EQ(static_shape("AvgPool", {PartialShape()}, attrs), "[?,?,?,?]");
  EXPECT_EQ(static_shape("MaxPoolGrad", {partial, PartialShape(), PartialShape()}, attrs), "[?,7,?,5]");
  EXPECT_EQ(static_shape("AvgPoolGrad", {Tensor::from_ints({2, 7, 6, 5}), PartialShape()}, attrs), "[2,7,6,5]");
  const StaticInput unknown_list(Dims{4}, DType::kInt32);
  EXPECT_EQ(
      static_shape("MaxPoolV2", {PartialShape(Dims{2, 7, 6, 5}), unknown_list, unknown_list}, {{"padding", "VALID"}}),
      "[2,?,?,?]");
}

TEST(PoolingShapes, RefuseImpossibleWindows) {
  const auto refuses = [](const char* op, const PoolCase& pool, const char* fragment) {
    return fails_with(Code::kInvalidArgument, {fragment},
                      [&] { static_shape(op, {PartialShape(pool.shape)}, pool.attrs()); });
  };
  const Dims shape = {2, 4, 4, 6};
  const Dims ones = {1, 1, 1, 1};
  EXPECT_TRUE(refuses("MaxPool", {shape, {1, 0, 2, 1}, ones}, "positive"));
  EXPECT_TRUE(refuses("MaxPool", {shape, ones, {1, 1, int64_t{1} << 40, 1}}, "32-bit"));
  EXPECT_TRUE(refuses("MaxPool", {shape, {2, 1, 1, 1}, ones}, "across the batch"));
  EXPECT_TRUE(refuses("MaxPool", {shape, {1, 7, 1, 1}, ones}, "negative"));
  EXPECT_TRUE(refuses("MaxPool", {shape, {1, 2, 1, 2}, {1, 2, 1, 2}}, "both space and channels"));
  EXPECT_TRUE(refuses("MaxPool", {shape, {1, 1, 1, 4}, {1, 1, 1, 4}}, "does not divide"));
  EXPECT_TRUE(refuses("MaxPool", {shape, {1, 1, 1, 2}, ones}, "strides equal to ksize"));
  EXPECT_TRUE(refuses("AvgPool", {shape, {1, 1, 1, 2}, {1, 1, 1, 2}}, "does not pool across channels"));
  EXPECT_TRUE(refuses("MaxPool", {shape, {1, 2, 2, 1}, ones, "EXPLICIT", "NHWC", {0, 0, 2, 0, 0, 0, 0, 0}},
                      "smaller than the window"));
}

}  // namespace
}  // namespace runnel::test
