#include "ops/math/rules.h"

#include "ops/gradient_helpers.h"

namespace runnel {
namespace {

bool is_index(DType dtype) { return IndexTypes::kSet.contains(dtype); }

// A result that would wrap around is left unknown.
int64_t if_it_fits(int64_t value, DType dtype) {
  return dtype == DType::kInt32 && value != static_cast<int32_t>(value) ? kUnknownInt : value;
}

int64_t evaluate(std::string_view op, int64_t a, int64_t b) {
  if (a == kUnknownInt || b == kUnknownInt) return kUnknownInt;
  int64_t result = 0;
  if (op == "Add" || op == "AddV2") return __builtin_add_overflow(a, b, &result) ? kUnknownInt : result;
  if (op == "Sub") return __builtin_sub_overflow(a, b, &result) ? kUnknownInt : result;
  if (op == "Mul") return __builtin_mul_overflow(a, b, &result) ? kUnknownInt : result;
  if (op == "Maximum") return a > b ? a : b;
  if (op == "Minimum") return a < b ? a : b;
  if (b == 0) return kUnknownInt;
  const int64_t floored = a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
  if (op == "FloorDiv") return floored;
  return a % b + (floored == a / b ? 0 : b);
}

void map_integers(ShapeContext& context, int64_t factor) {
  context.set_output(0, context.input(0));
  if (!is_index(context.input_dtype(0)) || !is_index(context.output_dtype(0))) return;
  std::optional<Dims> values = context.partial_ints(0);
  if (!values) return;
  for (int64_t& value : *values) value = if_it_fits(evaluate("Mul", value, factor), context.output_dtype(0));
  context.set_output_ints(0, context.input(0), *values);
}

bool is_scalar_constant(const Value& value) { return value.node->op == "Const" && value.shape().rank() == 0; }

}  // namespace

PartialShape elementwise_shape(const ShapeContext& context, OperandForm form) {
  PartialShape shapes[3];
  for (int i = 0; i < context.input_count(); ++i) shapes[i] = context.input(i);
  return result_shape(form_for_node(form, context.attrs()), shapes);
}

void integer_arithmetic_shape(ShapeContext& context) {
  const PartialShape shape = elementwise_shape(context, OperandForm::kBroadcast);
  context.set_output(0, shape);
  if (!is_index(context.output_dtype(0)) || !shape.is_fully_known()) return;
  const std::optional<Dims> a = context.partial_ints(0);
  const std::optional<Dims> b = context.partial_ints(1);
  if (!a || !b) return;
  const int64_t count = shape.known_element_count();
  if ((a->size() != 1 && a->size() != count) || (b->size() != 1 && b->size() != count)) return;
  Dims values;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t value = evaluate(context.op(), (*a)[a->size() == 1 ? 0 : i], (*b)[b->size() == 1 ? 0 : i]);
    values.push_back(if_it_fits(value, context.output_dtype(0)));
  }
  context.set_output_ints(0, shape, values);
}

void negation_shape(ShapeContext& context) { map_integers(context, -1); }

void cast_shape(ShapeContext& context) { map_integers(context, 1); }

void set_unbroadcast(GradientContext& context, int input, const Value& gradient) {
  bool may_stretch = false;
  for (int other = 0; other < context.input_count(); ++other) {
    const Value operand = context.input(other);
    may_stretch |= Output(operand) != Output(context.input(input)) && !is_scalar_constant(operand);
  }
  context.set(input, may_stretch ? sum_like(context, gradient, context.input(input)) : gradient);
}

}  // namespace runnel
