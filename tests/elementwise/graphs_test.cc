// Gradients and shape rules.
#include "support/op_test.h"

namespace runnel::test {
namespace {

constexpr DType kBoth[] = {DType::kDouble, DType::kComplex128};

// Inside every function's domain, and away from its kinks.
Tensor safe_values(DType dtype, const Dims& shape, uint64_t seed) {
  return Random(seed).tensor(dtype, shape, 0.3, 0.8);
}

TEST(ElementwiseGradients, OfUnaryOpsMatchDifferences) {
  for (const DType dtype : kBoth) {
    for (const char* op :
         {"Neg", "Square", "Reciprocal", "Inv",  "Sqrt", "Rsqrt", "Exp",  "Expm1", "Log",  "Log1p", "Sigmoid",
          "Sin", "Cos",    "Tan",        "Asin", "Acos", "Atan",  "Sinh", "Cosh",  "Tanh", "Asinh", "Atanh"}) {
      EXPECT_TRUE(op_gradients_match(op, {safe_values(dtype, {2}, 1)}, {}, 3, 1e-5)) << cat(dtype);
    }
    EXPECT_TRUE(op_gradients_match("Acosh", {Random(1).tensor(dtype, {2}, 1.5, 3)}));
  }
  for (const char* op : {"Erf", "Erfc", "Erfinv", "Ndtri", "Lgamma", "Digamma"}) {
    EXPECT_TRUE(op_gradients_match(op, {safe_values(DType::kDouble, {2}, 1)}, {}, 3, 1e-5));
  }
}

TEST(ElementwiseGradients, OfActivationsMatchDifferences) {
  const Tensor x = tensor(DType::kDouble, {4}, {-1.3, -0.2, 0.7, 6.5});
  for (const char* op : {"Abs", "Sign", "Relu", "Relu6", "Elu", "Selu", "Softplus", "Softsign"}) {
    EXPECT_TRUE(op_gradients_match(op, {x}, {}, 3));
  }
  EXPECT_TRUE(op_gradients_match("LeakyRelu", {x}, {{"alpha", 0.3F}}));
  const std::vector<Tensor> biased = {safe_values(DType::kDouble, {2, 3, 3}, 1), safe_values(DType::kDouble, {3}, 2)};
  for (const char* format : {"NHWC", "NCHW"})
    EXPECT_TRUE(op_gradients_match("BiasAdd", biased, {{"data_format", format}}));
}

TEST(ElementwiseGradients, OfBinaryOpsSumBackOverBroadcasts) {
  for (const DType dtype : kBoth) {
    const std::vector<Tensor> inputs = {safe_values(dtype, {2, 1}, 1), safe_values(dtype, {3}, 2)};
    for (const char* op : {"AddV2", "Sub", "Mul", "RealDiv", "DivNoNan", "MulNoNan", "SquaredDifference", "Pow",
                           "Xdivy", "Xlogy", "Xlog1py"}) {
      EXPECT_TRUE(op_gradients_match(op, inputs)) << cat(dtype);
    }
    for (const char* op : {"TanhGrad", "SigmoidGrad", "SqrtGrad", "RsqrtGrad", "ReciprocalGrad", "AddN"}) {
      EXPECT_TRUE(op_gradients_match(op, {safe_values(dtype, {2}, 1), safe_values(dtype, {2}, 2)})) << cat(dtype);
    }
    if (is_complex(dtype)) continue;
    for (const char* op : {"Maximum", "Minimum", "Atan2", "FloorMod", "Mod"})
      EXPECT_TRUE(op_gradients_match(op, inputs));
    EXPECT_TRUE(op_gradients_match("Complex", inputs, {{"Tout", DType::kComplex128}}));
  }
  for (const char* op : {"Zeta", "Polygamma"}) {
    const auto of_order_two = [&](Scope& s, const std::vector<Value>& x) {
      return s.op(op, {s.scalar(2, DType::kDouble), x[0]});
    };
    EXPECT_TRUE(gradients_match(of_order_two, {safe_values(DType::kDouble, {2}, 1)})) << op;
  }
}

TEST(ElementwiseGradients, OfPartsAndChoicesMatchDifferences) {
  const Tensor z = safe_values(DType::kComplex128, {2, 2}, 1);
  for (const char* op : {"Real", "Imag", "Angle", "ComplexAbs"}) {
    EXPECT_TRUE(op_gradients_match(op, {z}, {{"Tout", DType::kDouble}}));
  }
  EXPECT_TRUE(op_gradients_match("Conj", {z}));
  EXPECT_TRUE(op_gradients_match("Cast", {z}, {{"DstT", DType::kDouble}}));
  const Tensor condition = tensor(DType::kBool, {2}, {1, 0});
  EXPECT_TRUE(op_gradients_match("Select", {condition, z, z}));
  EXPECT_TRUE(op_gradients_match("SelectV2", {condition, z, safe_values(DType::kComplex128, {}, 2)}));
  EXPECT_TRUE(
      op_gradients_match("ClipByValue", {tensor(DType::kDouble, {3}, {-2, 0.5, 2}), tensor(DType::kDouble, {}, {-1}),
                                         tensor(DType::kDouble, {3}, {1, 1, 1})}));
}

TEST(ElementwiseShapes, SayWhatIsKnown) {
  const auto shape = [](const Dims& dims) { return StaticInput(PartialShape(dims)); };
  EXPECT_EQ(static_shape("Mul", {shape({-1, 1, 3}), shape({4, -1})}), "[?,4,3]");
  EXPECT_EQ(static_shape("BiasAdd", {shape({2, -1}), shape({5})}), "[2,5]");
  EXPECT_EQ(static_shape("AddN", {shape({2, -1}), shape({-1, 3})}), "[2,3]");
  EXPECT_EQ(static_shape("Select", {{Dims{4}, DType::kBool}, shape({-1, 3}), shape({-1, -1})}), "[4,3]");
  EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"Incompatible"}, [&] {
    static_shape("Sub", {shape({2}), shape({3})});
  }));
}

TEST(ElementwiseShapes, FollowArithmeticOnShapes) {
  TestGraph graph;
  const Value sizes = graph.shape_of(graph.placeholder(DType::kFloat, Dims{-1, 7, 9}));
  const Value halved = graph.op("FloorDiv", {-(sizes * 3.0), graph.ints({1, -2, -2})});
  const Value wrapped = graph.op("FloorMod", {halved - 11.0, graph.scalar_int(5)});
  const Value result = graph.cast(graph.op("Maximum", {wrapped, graph.scalar_int(3)}) + 1.0, DType::kInt64);
  EXPECT_EQ(cat(graph.zeros(result, DType::kFloat).shape()), "[?,5,4]");
}

}  // namespace
}  // namespace runnel::test
