// The fused batch norm ops. As in TensorFlow, gradients flow from `y` alone, and not into the running statistics.
#include "geometry/batch_norm.h"

#include "graph/gradient_context.h"
#include "graph/op_registry.h"
#include "graph/shape_context.h"

namespace runnel {
namespace {

void set_activation_output(ShapeContext& context, const BatchNormSpec& spec, const PartialShape& x, int64_t channels) {
  Dims shape = x.with_rank(spec.layout.rank()).dims();
  shape[spec.layout.channel_axis()] = channels;
  context.set_output(0, shape);
}

void batch_norm_shape(ShapeContext& context) {
  const BatchNormSpec spec(context.attrs());
  int64_t channels = spec.channels_of(context.input(0));
  const char* const roles[] = {"scale", "offset", "mean", "variance"};
  for (int i = 0; i < (spec.reads_running_statistics() ? 4 : 2); ++i) {
    channels = BatchNormSpec::merge_channels(channels, context.input(i + 1), roles[i]);
  }
  set_activation_output(context, spec, context.input(0), channels);
  for (int output = 1; output <= 4; ++output) context.set_output(output, Dims{channels});
}

void batch_norm_grad_shape(ShapeContext& context) {
  const BatchNormSpec spec(context.attrs());
  const PartialShape x = context.input(0).merged_with(context.input(1));
  int64_t channels = spec.channels_of(x);
  const char* const roles[] = {"scale", "reserve_space_1", "reserve_space_2"};
  for (int i = 0; i < 3; ++i) channels = BatchNormSpec::merge_channels(channels, context.input(i + 2), roles[i]);
  set_activation_output(context, spec, x, channels);
  for (int output = 1; output <= 4; ++output) context.set_output(output, Dims{output <= 2 ? channels : 0});
}

void batch_norm_gradient(GradientContext& g) {
  const bool is_training = g.attrs().get_bool("is_training");
  const auto statistic = [&](int index) {
    return g.cast(is_training ? g.output(index) : g.input(index), DType::kFloat);
  };
  std::vector<Value> inputs{g.grad(), g.input(0), g.cast(g.input(1), DType::kFloat), statistic(3), statistic(4)};
  if (g.output_count() > 5) inputs.push_back(g.cast(g.output(5), DType::kFloat));
  const std::string op = std::string(g.op_type()).insert(std::string_view("FusedBatchNorm").size(), "Grad");
  const auto gradients = g.op_outputs(op, inputs, g.attrs().subset({"epsilon", "data_format", "is_training"}));
  for (int i = 0; i < 3; ++i) g.set(i, g.cast(gradients[i], g.input(i).dtype()));
}

// With z the normalised x, and P(v) = v - mean(v) - z * mean(v * z) when training and v otherwise, the op computes
//   x_backprop = scale * inverse * P(dy),  scale_backprop = sum(dy * z),  offset_backprop = sum(dy).
// P is symmetric, and the derivative of z by x is inverse * P. Training statistics are computed again from x, so that
// higher orders see how they depend on it.
void batch_norm_grad_gradient(GradientContext& g) {
  const BatchNormSpec spec(g.attrs());
  const Value axes = g.ints([&] {
    Dims others{0};
    for (int i = 0; i < spec.layout.spatial_rank; ++i) others.push_back(spec.layout.spatial_axis(i));
    return others;
  }());
  const Value channel_shape = g.ints(spec.layout.shape(1, Dims::filled(spec.layout.spatial_rank, 1), -1));
  const auto spread = [&](const Value& vector) { return g.reshape(vector, channel_shape); };
  const auto mean = [&](const Value& value) { return g.op("Mean", {value, axes}, {{"keep_dims", true}}); };

  const Value dy = g.cast(g.input(0), DType::kFloat);
  const Value x = g.cast(g.input(1), DType::kFloat);
  const Value centred = x - (spec.is_training ? mean(x) : spread(g.input(3)));
  const Value inverse =
      g.op("Rsqrt", {(spec.is_training ? mean(centred * centred) : spread(g.input(4))) + spec.epsilon});
  const Value z = centred * inverse;
  const Value factor = spread(g.input(2)) * inverse;
  const auto project = [&](const Value& v) { return spec.is_training ? v - mean(v) - z * mean(v * z) : v; };

  const Value from_x = g.cast(g.grad(0), DType::kFloat);
  const Value from_scale = spread(g.grad(1));
  const Value overlap = from_x * project(dy);
  Value by_z = from_scale * dy;
  if (spec.is_training) by_z = by_z - factor * (from_x * mean(dy * z) + dy * mean(from_x * z));
  Value by_x = project(by_z);
  if (spec.is_training) by_x = by_x - factor * z * mean(overlap);

  g.set(0, g.cast(factor * project(from_x) + from_scale * z + spread(g.grad(2)), g.input(0).dtype()));
  g.set(1, g.cast(inverse * by_x, g.input(1).dtype()));
  g.set(2, g.op("Sum", {inverse * overlap, axes}));
}

void global_batch_norm_shape(ShapeContext& context) { context.set_output(0, context.input(0).with_rank(4)); }

void global_batch_norm_gradient(GradientContext& g) {
  const bool scales = g.attrs().get_bool("scale_after_normalization");
  const auto per_channel = [&](const Value& terms) { return g.op("Sum", {terms, g.ints({0, 1, 2})}); };
  const Value inverse = g.op("Rsqrt", {g.input(2) + g.attrs().get_float("variance_epsilon")});
  const Value factor = scales ? inverse * g.input(4) : inverse;
  const Value sums = per_channel(g.grad());
  const Value product_sums = per_channel(g.grad() * (g.input(0) - g.input(1)));
  g.set(0, g.grad() * factor);
  g.set(1, -sums * factor);
  g.set(2, product_sums * factor * inverse * inverse * -0.5);
  g.set(3, sums);
  g.set(4, scales ? product_sums * inverse : g.zeros_like(g.input(4)));
}

}  // namespace

void register_batch_norm_ops(OpRegistry& ops) {
  ops.add(
      "FusedBatchNorm(x: T, scale: T, offset: T, mean: T, variance: T) -> (y: T, batch_mean: T, batch_variance: T, "
      "reserve_space_1: T, reserve_space_2: T) [T: type in {float}, epsilon: float = 1e-04, exponential_avg_factor: "
      "float = 1.0, data_format: string in {'NHWC', 'NCHW'} = 'NHWC', is_training: bool = true]",
      batch_norm_shape, batch_norm_gradient);
  ops.add(
      "FusedBatchNormV2(x: T, scale: U, offset: U, mean: U, variance: U) -> (y: T, batch_mean: U, batch_variance: U, "
      "reserve_space_1: U, reserve_space_2: U) [T: type in {half, bfloat16, float}, U: type in {float}, epsilon: "
      "float = 1e-04, exponential_avg_factor: float = 1.0, data_format: string in {'NHWC', 'NCHW'} = 'NHWC', "
      "is_training: bool = true]",
      batch_norm_shape, batch_norm_gradient);
  ops.add(
      "FusedBatchNormV3(x: T, scale: U, offset: U, mean: U, variance: U) -> (y: T, batch_mean: U, batch_variance: U, "
      "reserve_space_1: U, reserve_space_2: U, reserve_space_3: U) [T: type in {half, bfloat16, float}, U: type in "
      "{bfloat16, float}, epsilon: float = 1e-04, exponential_avg_factor: float = 1.0, data_format: string in "
      "{'NHWC', 'NCHW', 'NDHWC', 'NCDHW'} = 'NHWC', is_training: bool = true]",
      batch_norm_shape, batch_norm_gradient);
  ops.add(
      "FusedBatchNormGrad(y_backprop: T, x: T, scale: T, reserve_space_1: T, reserve_space_2: T) -> (x_backprop: T, "
      "scale_backprop: T, offset_backprop: T, reserve_space_3: T, reserve_space_4: T) [T: type in {float}, epsilon: "
      "float = 1e-04, data_format: string in {'NHWC', 'NCHW'} = 'NHWC', is_training: bool = true]",
      batch_norm_grad_shape, batch_norm_grad_gradient);
  ops.add(
      "FusedBatchNormGradV2(y_backprop: T, x: T, scale: float, reserve_space_1: U, reserve_space_2: U) -> "
      "(x_backprop: T, scale_backprop: U, offset_backprop: U, reserve_space_3: U, reserve_space_4: U) [T: type in "
      "{half, bfloat16, float}, U: type in {float}, epsilon: float = 1e-04, data_format: string in {'NHWC', 'NCHW'} ="
      " 'NHWC', is_training: bool = true]",
      batch_norm_grad_shape, batch_norm_grad_gradient);
  ops.add(
      "FusedBatchNormGradV3(y_backprop: T, x: T, scale: float, reserve_space_1: U, reserve_space_2: U, "
      "reserve_space_3: U) -> (x_backprop: T, scale_backprop: U, offset_backprop: U, reserve_space_4: U, "
      "reserve_space_5: U) [T: type in {half, bfloat16, float}, U: type in {float}, epsilon: float = 1e-04, "
      "data_format: string in {'NHWC', 'NCHW', 'NDHWC', 'NCDHW'} = 'NHWC', is_training: bool = true]",
      batch_norm_grad_shape, batch_norm_grad_gradient);
  ops.add(
      "BatchNormWithGlobalNormalization(t: T, m: T, v: T, beta: T, gamma: T) -> (result: T) [T: type in {numeric}, "
      "variance_epsilon: float, scale_after_normalization: bool]",
      global_batch_norm_shape, global_batch_norm_gradient);
}

}  // namespace runnel
