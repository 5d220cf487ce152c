#include "ops/array/rules.h"

#include "graph/defs.h"

namespace runnel {
namespace {

Value product_of_sizes(Scope& scope, const Value& shape) { return scope.op("Prod", {shape, scope.scalar_int(0)}); }

}  // namespace

std::optional<Dims> tracked_ints(const ShapeContext& context, int input) {
  if (!IndexTypes::kSet.contains(context.input_dtype(input)) || !context.input(input).is_fully_known()) return {};
  return context.partial_ints(input);
}

void set_output_view(ShapeContext& context, int output, int input, const View& view, const Dims& shape) {
  const std::optional<Dims> source = tracked_ints(context, input);
  const int64_t count = PartialShape(shape).known_element_count();
  if (!source || count < 0 || count > kMaxTrackedInts) return context.set_output(output, shape);
  Dims values;
  for (int64_t i = 0; i < count; ++i) values.push_back((*source)[view.position(i)]);
  context.set_output_ints(output, shape, values);
}

std::optional<Dims> sizes_matching(const ShapeContext& context, int input, int per_axis_input) {
  const PartialShape& per_axis = context.input(per_axis_input);
  const PartialShape shape = context.input(input).merged_with(PartialShape::of_rank(per_axis.dim(0)));
  return shape.has_rank() ? std::optional(shape.dims()) : std::nullopt;
}

Dims ints_or_gaps(const ShapeContext& context, int input, int count) {
  const std::optional<Dims> known = context.constant(input) ? context.ints(input) : context.partial_ints(input);
  const Dims values = known.value_or(Dims::filled(count, kUnknownInt));
  require(values.size() == count, "input ", input, " must have ", count, " elements, but has shape ",
          context.input(input));
  return values;
}

std::optional<Dims> constant_ints(GradientContext& g, int input) {
  const Tensor value = g.info(g.input(input)).constant;
  return value.has_value() ? std::optional(value.to_ints()) : std::nullopt;
}

std::vector<Value> repeat_forward(GradientContext& g, std::initializer_list<std::pair<int, Value>> replaced) {
  std::vector<Value> inputs(g.input_count());
  for (int i = 0; i < g.input_count(); ++i) inputs[i] = g.input(i);
  for (const auto& [index, value] : replaced) inputs[index] = value;
  Attrs attrs;
  for (const auto& [name, value] : g.attrs()) {
    if (!name.starts_with('_')) attrs.set(name, value);
  }
  for (const ArgDef& argument : g.forward().def->inputs) attrs.erase(argument.type_attr);
  return g.op_outputs(g.op_type(), inputs, attrs);
}

Value sum_of_all(Scope& scope, const Value& value) {
  return scope.op("Sum", {scope.reshape(value, scope.ints({-1})), scope.scalar_int(0)});
}

Value stack(Scope& scope, const std::vector<Value>& values, int axis) {
  return scope.op("Pack", values, {{"axis", axis}});
}

Value flat_positions(Scope& scope, const Value& shape) {
  const Value positions = scope.op("Range", {scope.scalar_int(0, DType::kInt64), product_of_sizes(scope, shape),
                                             scope.scalar_int(1, DType::kInt64)});
  return scope.reshape(positions, shape);
}

Value sum_picked(Scope& scope, const Value& gradient, const Value& picks, const Value& indexed, const Value& shape) {
  return scope.reshape(scope.op("UnsortedSegmentSum", {gradient, picks, product_of_sizes(scope, indexed)}), shape);
}

void set_filler_gradient(GradientContext& g, int filler, int data, int output) {
  if (filler >= g.input_count() || !g.wants(filler)) return;
  const Value is_filled =
      repeat_forward(g, {{data, g.zeros_like(g.input(data))}, {filler, g.ones_like(g.input(filler))}})[output];
  g.set(filler, g.reshape(sum_of_all(g, g.grad(output) * is_filled), g.shape_of(g.input(filler))));
}

}  // namespace runnel
