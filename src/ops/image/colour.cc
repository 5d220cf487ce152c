// Conversions between colour spaces, and contrast.
#include "graph/gradient_context.h"
#include "graph/op_registry.h"
#include "graph/shape_context.h"

namespace runnel {
namespace {

void colour_shape(ShapeContext& context) {
  const PartialShape& images = context.input(0);
  if (!images.has_rank()) return;
  require(images.rank() > 0 && (images.dim(-1) < 0 || images.dim(-1) == 3),
          "the images must have 3 channels, but have shape ", images);
  Dims shape = images.dims();
  shape.back() = 3;
  context.set_output(0, shape);
}

std::vector<Value> channels_of(Scope& scope, const Value& images) {
  return scope.op_outputs("Split", {scope.scalar_int(-1), images}, {{"num_split", 3}});
}

// 1 in the channel that `arg_op` picks, and 0 in the others.
Value picked_channel(GradientContext& g, std::string_view arg_op) {
  const Value last = g.scalar_int(-1);
  const Value channel = g.op("ExpandDims", {g.op(arg_op, {g.input(0), last}), last});
  return g.cast(g.op("Equal", {channel, g.ints({0, 1, 2}, DType::kInt64)}), g.input(0).dtype());
}

// Six times the hue is a constant plus (next - previous) / range, of the channels around the brightest.
void rgb_to_hsv_gradient(GradientContext& g) {
  const Value rgb = g.input(0);
  const Value brightest = picked_channel(g, "ArgMax");
  const Value of_range = brightest - picked_channel(g, "ArgMin");
  const std::vector<Value> is = channels_of(g, brightest);
  const Value of_difference = g.concat({is[2] - is[1], is[0] - is[2], is[1] - is[0]}, -1);
  const auto along = [&](const Value& direction) {
    return g.op("Sum", {rgb * direction, g.scalar_int(-1)}, {{"keep_dims", true}});
  };
  const auto ratio = [&](const Value& a, const Value& b) { return g.op("DivNoNan", {a, b}); };
  const Value range = along(of_range);
  const Value value = along(brightest);
  const Value of_hue = ratio(of_difference - ratio(along(of_difference), range) * of_range, range * 6.0);
  const Value is_lit = g.cast(g.op("Greater", {value, g.zeros_like(value)}), rgb.dtype());
  const Value of_saturation = is_lit * ratio(of_range - ratio(range, value) * brightest, value);
  const std::vector<Value> gradient = channels_of(g, g.grad());
  g.set(0, gradient[0] * of_hue + gradient[1] * of_saturation + gradient[2] * brightest);
}

// Each channel is (1 - saturation + saturation * level) * value, where the level is a clipped ramp of the hue.
void hsv_to_rgb_gradient(GradientContext& g) {
  const DType dtype = g.input(0).dtype();
  const auto per_channel = [&](const Dims& numbers) { return g.cast(g.ints(numbers), dtype); };
  const std::vector<Value> hsv = channels_of(g, g.input(0));
  const Value offset = hsv[0] * 6.0 - per_channel({3, 2, 4});
  const Value direction = per_channel({1, -1, -1});
  const Value ramp = direction * g.op("Abs", {offset}) + per_channel({-1, 2, 2});
  const Value level = g.op("Minimum", {g.op("Relu", {ramp}), g.scalar(1, dtype)});
  const Value slope = g.cast(g.op("Equal", {ramp, level}), dtype) * direction * g.op("Sign", {offset}) * 6.0;
  const auto total = [&](const Value& derivative) {
    return g.op("Sum", {g.grad() * derivative, g.scalar_int(-1)}, {{"keep_dims", true}});
  };
  g.set(0,
        g.concat({total(slope * hsv[1] * hsv[2]), total((level - 1.0) * hsv[2]), total(1.0 + (level - 1.0) * hsv[1])},
                 -1));
}

void adjust_contrast_gradient(GradientContext& g) {
  g.set(0, g.op("AdjustContrastv2", {g.grad(), g.input(1)}));
  if (!g.wants(1)) return;
  const Value images = g.cast(g.input(0), DType::kFloat);
  const Value deviation = images - g.op("Mean", {images, g.ints({-3, -2})}, {{"keep_dims", true}});
  const Value terms = g.reshape(g.cast(g.grad(), DType::kFloat) * deviation, g.ints({-1}));
  g.set(1, g.reshape(g.op("Sum", {terms, g.scalar_int(0)}), g.shape_of(g.input(1))));
}

}  // namespace

void register_colour_ops(OpRegistry& registry) {
  registry.add("RGBToHSV|HSVToRGB(images: T) -> (output: T) [T: type in {floats} = float]", colour_shape,
               rgb_to_hsv_gradient);
  registry.set_gradient("HSVToRGB", hsv_to_rgb_gradient);
  registry.add("AdjustContrastv2(images: T, contrast_factor: float) -> (output: T) [T: type in {half, float} = float]",
               same_shape, adjust_contrast_gradient);
  registry.add("AdjustHue(images: T, delta: float) -> (output: T) [T: type in {half, float} = float]", colour_shape);
  registry.add("AdjustSaturation(images: T, scale: float) -> (output: T) [T: type in {half, float} = float]",
               colour_shape);
}

}  // namespace runnel
