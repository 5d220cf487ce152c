// Activation functions, the ops that compute their gradients, and BiasAdd.
#include "ops/math/rules.h"

namespace runnel {
namespace {

using Gradient = GradientContext;

constexpr ShapeRule kSameShape = shape_of_form<OperandForm::kSameShape>;

// Reading the output where that will do lets the forward op work in place.
void gradient_from_output(Gradient& g) { g.set(0, g.op(g.op_type() + "Grad", {g.grad(), g.output()})); }

void gradient_from_input(Gradient& g) {
  g.set(0, g.op(g.op_type() + "Grad", {g.grad(), g.input(0)}, g.attrs().subset({"alpha"})));
}

// Each ...Grad op is linear in its first input, so applying it to the arriving gradient gives that input's.
void set_second_order(Gradient& g, const Value& for_features) {
  g.set(0, g.op(g.op_type(), {g.grad(), g.input(1)}, g.attrs().subset({"alpha"})));
  g.set(1, for_features);
}

void piecewise_linear_grad_gradient(Gradient& g) { set_second_order(g, g.zeros_like(g.input(1))); }

void exponential_grad_gradient(Gradient& g) {
  const Value zero = number_like(g.input(1), 0);
  set_second_order(g, g.select(g.op("Less", {g.input(1), zero}), g.grad() * g.input(0), zero));
}

void softplus_grad_gradient(Gradient& g) {
  set_second_order(g, g.grad() * g.output() * g.op("Sigmoid", {-g.input(1)}));
}

void softsign_grad_gradient(Gradient& g) {
  const Value x = g.input(1);
  set_second_order(g, g.grad() * g.output() * g.op("Sign", {x}) * -2.0 / (g.op("Abs", {x}) + 1.0));
}

void bias_add_gradient(Gradient& g) {
  g.set(0, g.grad());
  if (g.wants(1)) g.set(1, g.op("BiasAddGrad", {g.grad()}, g.attrs().subset({"data_format"})));
}

}  // namespace

void register_activation_ops(OpRegistry& ops) {
  ops.add("Relu(features: T) -> (activations: T) [T: type in {real, qint8}]", same_shape, gradient_from_output);
  ops.add("Relu6(features: T) -> (activations: T) [T: type in {real}]", same_shape, gradient_from_output);
  ops.add("Elu|Selu(features: T) -> (activations: T) [T: type in {floats}]", same_shape, gradient_from_output);
  ops.add("Softplus|Softsign(features: T) -> (activations: T) [T: type in {floats}]", same_shape, gradient_from_input);
  ops.add("LeakyRelu(features: T) -> (activations: T) [alpha: float = 0.2, T: type in {floats} = float]", same_shape,
          gradient_from_input);

  ops.add("ReluGrad|Relu6Grad(gradients: T, features: T) -> (backprops: T) [T: type in {real}]", kSameShape,
          piecewise_linear_grad_gradient);
  ops.add(
      "LeakyReluGrad(gradients: T, features: T) -> (backprops: T) [alpha: float = 0.2, T: type in {floats} = float]",
      kSameShape, piecewise_linear_grad_gradient);
  ops.add("EluGrad|SeluGrad(gradients: T, outputs: T) -> (backprops: T) [T: type in {floats}]", kSameShape,
          exponential_grad_gradient);
  ops.add("SoftplusGrad(gradients: T, features: T) -> (backprops: T) [T: type in {floats}]", kSameShape,
          softplus_grad_gradient);
  ops.add("SoftsignGrad(gradients: T, features: T) -> (backprops: T) [T: type in {floats}]", kSameShape,
          softsign_grad_gradient);

  ops.add(
      "BiasAdd(value: T, bias: T) -> (output: T) [T: type in {numeric}, data_format: string in {'NHWC', 'NCHW'} = "
      "'NHWC']",
      shape_of_form<OperandForm::kBias>, bias_add_gradient);
  ops.add("BiasAddV1(value: T, bias: T) -> (output: T) [T: type in {numeric}]", shape_of_form<OperandForm::kBias>,
          bias_add_gradient);
}

}  // namespace runnel
