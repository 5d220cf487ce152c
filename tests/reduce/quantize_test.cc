#include "support/op_test.h"

namespace runnel::test {
namespace {

Tensor number(double value) { return floats({}, {value}); }

// The codes of an 8-bit quantised tensor.
Tensor codes_of(const Tensor& quantised) {
  return Tensor::from_bytes(quantised.dtype() == DType::kQint8 ? DType::kInt8 : DType::kUint8, quantised.shape(),
                            quantised.raw());
}

TEST(FakeQuant, RoundsToLevelsThatIncludeZero) {
  // The range moves from [-0.75, 2.25] to [-1, 2].
  const Tensor inputs = floats({5}, {-3, -0.4, 0, 1.5, 2.2});
  const Tensor expected = floats({5}, {-1, 0, 0, 2, 2});
  EXPECT_EQ(run_op("FakeQuantWithMinMaxArgs", {inputs}, {{"min", -0.75F}, {"max", 2.25F}, {"num_bits", 2}})[0],
            expected);
  EXPECT_EQ(run_op("FakeQuantWithMinMaxVars", {inputs, number(-0.75), number(2.25)}, {{"num_bits", 2}})[0], expected);
  EXPECT_EQ(run_op("FakeQuantWithMinMaxVarsPerChannel",
                   {floats({2, 2}, {1.2, 5, 9, 5}), floats({2}, {0, 0}), floats({2}, {4, 0})},
                   {{"num_bits", 2}, {"narrow_range", true}})[0],
            floats({2, 2}, {2, 0, 4, 0}));
  EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"num_bits"}, [&] {
    run_op("FakeQuantWithMinMaxArgs", {inputs}, {{"num_bits", 40}});
  }));
  EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"min and max"}, [&] {
    run_op("FakeQuantWithMinMaxVarsPerChannel", {inputs, floats({1}, {0}), floats({1}, {1})});
  }));
}

TEST(FakeQuant, AClampedElementsGradientGoesToItsEndOfTheRange) {
  TestGraph graph;
  const Value inputs = graph.constant(floats({4}, {-9, 0.5, 8, 9}));
  const Value min = graph.constant(number(-1));
  const Value max = graph.constant(number(2));
  const Value weights = graph.constant(floats({4}, {1, 2, 3, 4}));
  const std::vector<Value> first =
      graph.gradients({graph.op("FakeQuantWithMinMaxVars", {inputs, min, max}) * weights}, {inputs, min, max});
  EXPECT_EQ(graph.run(first), (std::vector{floats({4}, {0, 2, 0, 0}), number(1), number(7)}));
  const Value second = graph.gradients({first[0], first[1] * 10.0, first[2] * 100.0}, {weights})[0];
  EXPECT_EQ(graph.fetch(second), floats({4}, {10, 1, 100, 100}));
}

TEST(Quantize, EachModeMapsTheRangeToItsCodes) {
  const auto quantize = [](const std::vector<double>& values, double min, double max, const Attrs& attrs) {
    return codes_of(run_op("QuantizeV2", {floats({std::ssize(values)}, values), number(min), number(max)}, attrs)[0]);
  };
  EXPECT_EQ(quantize({-9, -1, 2, 600}, -2, 508, {{"T", DType::kQuint8}}), tensor(DType::kUint8, {4}, {0, 1, 2, 255}));
  EXPECT_EQ(quantize({-1, 0, 254}, -1, 254, {{"T", DType::kQint8}, {"mode", "MIN_FIRST"}}),
            tensor(DType::kInt8, {3}, {-128, -127, 127}));
  EXPECT_EQ(
      quantize({-200, 0.5, 1.5}, -127, 5,
               {{"T", DType::kQint8}, {"mode", "SCALED"}, {"narrow_range", true}, {"round_mode", "HALF_TO_EVEN"}}),
      tensor(DType::kInt8, {3}, {-127, 0, 2}));
  EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"above"}, [&] { quantize({1}, 2, 1, {{"T", DType::kQint8}}); }));
}

TEST(Quantize, DequantizeUndoesItWithinAStep) {
  const Tensor values = Random(1).tensor(DType::kFloat, {4, 2, 3}, 0, 1);
  for (const DType dtype : {DType::kQint8, DType::kQuint8, DType::kQint16, DType::kQuint16, DType::kQint32}) {
    for (const char* mode : {"MIN_COMBINED", "MIN_FIRST", "SCALED"}) {
      const Attrs attrs = {{"T", dtype}, {"mode", mode}, {"axis", 1}};
      const auto quantised = run_op("QuantizeV2", {values, floats({2}, {-1, 0}), floats({2}, {1, 2})}, attrs);
      EXPECT_TRUE(near(run_op("Dequantize", quantised, attrs)[0], values, element_size(dtype) == 1 ? 1e-2 : 4e-5))
          << mode;
    }
  }
}

TEST(QuantizeAndDequantize, ClipsAndRoundsToTheCodes) {
  const std::vector<Tensor> inputs = {floats({4}, {-9, 0.5, 1.6, 9}), floats({}, {-4}), floats({}, {3})};
  Attrs attrs = {{"num_bits", 3}, {"range_given", true}};
  EXPECT_EQ(run_op("QuantizeAndDequantizeV4", inputs, attrs)[0], floats({4}, {-4, 0, 2, 3}));
  attrs.set("round_mode", "HALF_UP");
  EXPECT_EQ(run_op("QuantizeAndDequantizeV2", inputs, attrs)[0], floats({4}, {-4, 1, 2, 3}));
  EXPECT_EQ(run_op("QuantizeAndDequantizeV4Grad", {floats({4}, {1, 2, 3, 4}), inputs[0], inputs[1], inputs[2]})[0],
            floats({4}, {0, 2, 3, 0}));
}

}  // namespace
}  // namespace runnel::test
