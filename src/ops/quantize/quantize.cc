// Quantisation, real and simulated.
#include "graph/gradient_context.h"
#include "graph/op_registry.h"
#include "graph/shape_context.h"

namespace runnel {
namespace {

void quantize_shape(ShapeContext& context) {
  const int64_t axis = context.attrs().get_int("axis");
  require(axis >= -1, "axis must be -1 or more, but is ", axis);
  context.set_output(0, context.input(0));
  for (const int end : {1, 2}) context.set_output(end, axis < 0 ? Dims() : Dims{context.input(0).dim(axis)});
}

void fake_quant_gradient_shape(ShapeContext& context) {
  context.set_output(0, context.input(0).merged_with(context.input(1)));
  for (int end = 1; end < context.output_count(); ++end)
    context.set_output(end, context.input(2).merged_with(context.input(3)));
}

// Runs the gradient op `op` on `gradient` and the forward node's inputs from `first_input` on.
std::vector<Value> route_gradient(GradientContext& g, const std::string& op, const Value& gradient, int first_input) {
  std::vector<Value> inputs{gradient};
  for (int i = first_input; i < g.input_count(); ++i) inputs.push_back(g.input(i));
  return g.op_outputs(op, inputs, g.attrs().subset({"min", "max", "num_bits", "narrow_range"}));
}

void fake_quant_gradient(GradientContext& g) {
  const std::vector<Value> gradients = route_gradient(g, g.op_type() + "Gradient", g.grad(), 0);
  for (int i = 0; i < g.input_count(); ++i) g.set(i, gradients[i]);
}

// Each element's gradient went to one output. The range holds zero, so the sign of a clamped element tells which.
void fake_quant_gradient_gradient(GradientContext& g) {
  const Value inputs = g.input(1);
  Value gradient = route_gradient(g, g.op_type(), g.grad(0), 1)[0];
  if (g.output_count() > 1) {
    const Value is_clamped = 1.0 - route_gradient(g, g.op_type(), g.ones_like(inputs), 1)[0];
    gradient = gradient + is_clamped * g.select(g.op("Less", {inputs, g.zeros_like(inputs)}), g.grad(1), g.grad(2));
  }
  g.set(0, gradient);
  for (int i = 1; i < g.input_count(); ++i) g.set(i, g.zeros_like(g.input(i)));
}

void round_trip_gradient_shape(ShapeContext& context) {
  for (int i = 0; i < 3; ++i) context.set_output(i, context.input(i + 1));
}

void clipped_round_trip_gradient(GradientContext& g) {
  const auto gradients = g.op_outputs("QuantizeAndDequantizeV4Grad", {g.grad(), g.input(0), g.input(1), g.input(2)},
                                      g.attrs().subset({"axis"}));
  for (int i = 0; i < 3; ++i) g.set(i, gradients[i]);
}

void round_trip_gradient_gradient(GradientContext& g) {
  g.set(0, g.op(g.op_type(), {g.grad(0), g.input(1), g.input(2), g.input(3)}, g.attrs().subset({"axis"})));
}

}  // namespace

void register_quantize_ops(OpRegistry& registry) {
  registry.add(
      "QuantizeV2(input: float, min_range: float, max_range: float) -> (output: T, output_min: float, output_max: "
      "float) "
      "[T: type in {quantized}, mode: string in {'MIN_COMBINED', 'MIN_FIRST', 'SCALED'} = 'MIN_COMBINED', "
      "round_mode: string in {'HALF_AWAY_FROM_ZERO', 'HALF_TO_EVEN'} = 'HALF_AWAY_FROM_ZERO', "
      "narrow_range: bool = false, axis: int = -1, ensure_minimum_range: float = 0.01]",
      quantize_shape, no_gradient);
  registry.add(
      "Dequantize(input: T, min_range: float, max_range: float) -> (output: dtype) [T: type in {quantized}, "
      "mode: string in {'MIN_COMBINED', 'MIN_FIRST', 'SCALED'} = 'MIN_COMBINED', narrow_range: bool = false, "
      "axis: int = -1, dtype: type in {bfloat16, float} = float]",
      same_shape, no_gradient);
  registry.add(
      "FakeQuantWithMinMaxArgs(inputs: float) -> (outputs: float) "
      "[min: float = -6.0, max: float = 6.0, num_bits: int = 8, narrow_range: bool = false]",
      same_shape, fake_quant_gradient);
  registry.add(
      "FakeQuantWithMinMaxVars|FakeQuantWithMinMaxVarsPerChannel(inputs: float, min: float, max: float) -> "
      "(outputs: float) [num_bits: int = 8, narrow_range: bool = false]",
      same_shape, fake_quant_gradient);
  registry.add(
      "FakeQuantWithMinMaxArgsGradient(gradients: float, inputs: float) -> (backprops: float) "
      "[min: float = -6.0, max: float = 6.0, num_bits: int = 8, narrow_range: bool = false]",
      fake_quant_gradient_shape, fake_quant_gradient_gradient);
  registry.add(
      "FakeQuantWithMinMaxVarsGradient|FakeQuantWithMinMaxVarsPerChannelGradient"
      "(gradients: float, inputs: float, min: float, max: float) -> "
      "(backprops_wrt_input: float, backprop_wrt_min: float, backprop_wrt_max: float) "
      "[num_bits: int = 8, narrow_range: bool = false]",
      fake_quant_gradient_shape, fake_quant_gradient_gradient);
  registry.add(
      "QuantizeAndDequantizeV2|QuantizeAndDequantizeV4(input: T, input_min: T, input_max: T) -> (output: T) "
      "[signed_input: bool = true, num_bits: int = 8, range_given: bool = false, T: type in {floats}, round_mode: "
      "string in {'HALF_TO_EVEN', 'HALF_UP'} = 'HALF_TO_EVEN', narrow_range: bool = false, axis: int = -1]",
      same_shape, identity_gradient);
  registry.set_gradient("QuantizeAndDequantizeV4", clipped_round_trip_gradient);
  registry.add(
      "QuantizeAndDequantizeV3(input: T, input_min: T, input_max: T, num_bits: int32) -> (output: T) [signed_input:"
      " bool = true, range_given: bool = true, T: type in {floats}, narrow_range: bool = false, axis: int = -1]",
      same_shape, identity_gradient);
  registry.add(
      "QuantizeAndDequantizeV4Grad(gradients: T, input: T, input_min: T, input_max: T) -> (input_backprop: T, "
      "input_min_backprop: T, input_max_backprop: T) [T: type in {floats}, axis: int = -1]",
      round_trip_gradient_shape, round_trip_gradient_gradient);
}

}  // namespace runnel
