// Local response normalisation: y = x * (bias + alpha * W(x * x)) ^ -beta, where W sums a window of channels.
#include "graph/gradient_context.h"
#include "graph/op_registry.h"
#include "graph/shape_context.h"

namespace runnel {
namespace {

void lrn_shape(ShapeContext& context) {
  PartialShape shape = PartialShape::of_rank(4);
  for (int i = 0; i < context.input_count(); ++i) shape = shape.merged_with(context.input(i));
  context.set_output(0, shape);
}

void lrn_gradient(GradientContext& g) {
  g.set(0, g.op("LRNGrad", {g.grad(), g.input(0), g.output()},
                g.attrs().subset({"depth_radius", "bias", "alpha", "beta"})));
}

// LRNGrad is dy * norm ^ -beta - 2 * alpha * beta * x * W(dy * y / norm), and W is a product with a symmetric band.
void lrn_grad_gradient(GradientContext& g) {
  const double alpha = g.attrs().get_float("alpha");
  const double beta = g.attrs().get_float("beta");
  const Value dy = g.input(0);
  const Value x = g.input(1);
  const Value y = g.input(2);
  const Value grad = g.grad();

  constexpr DType kIndex = DType::kInt64;
  const Value depth = g.element(g.shape_of(x, kIndex), 3);
  const Value channels = g.op("Range", {g.scalar_int(0, kIndex), depth, g.scalar_int(1, kIndex)});
  const Value distance = g.op("Abs", {g.reshape(channels, g.ints({-1, 1})) - channels});
  const Value radius = g.scalar_int(g.attrs().get_int("depth_radius"), kIndex);
  const Value band = g.cast(g.op("LessEqual", {distance, radius}), x.dtype());
  const auto window_sum = [&](const Value& value) { return g.op("BatchMatMulV2", {value, band}); };

  const Value norm = g.attrs().get_float("bias") + alpha * window_sum(x * x);
  const Value direct = grad * g.op("Pow", {norm, g.scalar(-beta, x.dtype())});
  const Value shared = -2 * alpha * beta * window_sum(grad * x) / norm;
  const Value by_norm = -dy * (beta * direct + shared * y) / norm;
  g.set(0, direct + shared * y);
  g.set(1, 2 * alpha * (x * window_sum(by_norm) - beta * grad * window_sum(dy * y / norm)));
  g.set(2, shared * dy);
}

}  // namespace

void register_lrn_ops(OpRegistry& ops) {
  ops.add(
      "LRN(input: T) -> (output: T) [depth_radius: int = 5, bias: float = 1.0, alpha: float = 1.0, beta: float = 0.5,"
      " T: type in {half, bfloat16, float} = float]",
      lrn_shape, lrn_gradient);
  ops.add(
      "LRNGrad(input_grads: T, input_image: T, output_image: T) -> (output: T) [depth_radius: int = 5, bias: float = "
      "1.0, alpha: float = 1.0, beta: float = 0.5, T: type in {half, bfloat16, float} = float]",
      lrn_shape, lrn_grad_gradient);
}

}  // namespace runnel
