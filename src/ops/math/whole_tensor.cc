// Relatives of the element-wise ops: sums of many inputs, constants, checks, and broadcasts of shapes.
#include "geometry/broadcast.h"
#include "ops/math/rules.h"

namespace runnel {
namespace {

// Lists keep what is known of their elements.
void like_input_shape(ShapeContext& context) {
  context.set_output(0, context.input(0));
  if (context.input_dtype(0) == DType::kVariant) context.output_info(0).contents = context.info(0).contents;
}

void add_n_shape(ShapeContext& context) {
  like_input_shape(context);
  PartialShape shape = context.input(0);
  for (int i = 1; i < context.input_count(); ++i) {
    const PartialShape pair[] = {shape, context.input(i)};
    shape = result_shape(OperandForm::kSameShape, pair);
  }
  context.output_info(0).shape = shape;
}

void add_n_gradient(GradientContext& g) {
  for (int i = 0; i < g.input_count(); ++i) g.set(i, g.grad());
}

void check_numerics_gradient(GradientContext& g) {
  const std::string message = "the gradient of a checked value is not finite: " + g.attrs().get_string("message");
  g.set(0, g.op(g.op_type(), {g.grad()}, {{"message", message}}));
}

void broadcast_args_shape(ShapeContext& context) {
  const int64_t lengths[] = {context.input(0).with_rank(1).dim(0), context.input(1).with_rank(1).dim(0)};
  if (lengths[0] < 0 || lengths[1] < 0) return context.set_output(0, PartialShape::of_rank(1));
  const Dims length{lengths[0] > lengths[1] ? lengths[0] : lengths[1]};
  if (!context.partial_ints(0) || !context.partial_ints(1)) return context.set_output(0, length);
  Dims sizes = broadcast_shapes(context.shape_from(0), context.shape_from(1)).dims();
  for (int64_t& size : sizes) size = size < 0 ? kUnknownInt : size;
  context.set_output_ints(0, length, sizes);
}

void broadcast_gradient_args_shape(ShapeContext& context) {
  for (const int i : {0, 1}) {
    context.input(i).with_rank(1);
    context.set_output(i, PartialShape::of_rank(1));
  }
  const std::optional<Dims> shapes[] = {context.ints(0), context.ints(1)};
  if (!shapes[0] || !shapes[1]) return;
  for (const int i : {0, 1}) {
    const Dims axes = axes_to_sum(*shapes[i], *shapes[1 - i]);
    context.set_output_ints(i, Dims{axes.size()}, axes);
  }
}

}  // namespace

void register_whole_tensor_ops(OpRegistry& ops) {
  ops.add("AddN(inputs: N * T) -> (sum: T) [N: int >= 1, T: type in {numeric, variant}] commutative aggregate",
          add_n_shape, add_n_gradient);
  ops.add(
      "AccumulateNV2(inputs: N * T) -> (sum: T) [N: int >= 1, T: type in {numeric}, shape: shape] commutative "
      "aggregate",
      add_n_shape, add_n_gradient);
  ops.add("ZerosLike(x: T) -> (y: T) [T: type]", like_input_shape, no_gradient);
  ops.add("OnesLike(x: T) -> (y: T) [T: type in {real, complexes, bool}]", same_shape, no_gradient);
  ops.add("CheckNumerics|CheckNumericsV2(tensor: T) -> (output: T) [T: type in {floats}, message: string] stateful",
          same_shape, check_numerics_gradient);
  ops.add("BroadcastArgs(s0: T, s1: T) -> (r0: T) [T: type in {index} = int32]", broadcast_args_shape, no_gradient);
  ops.add("BroadcastGradientArgs(s0: T, s1: T) -> (r0: T, r1: T) [T: type in {index} = int32]",
          broadcast_gradient_args_shape, no_gradient);
}

}  // namespace runnel
