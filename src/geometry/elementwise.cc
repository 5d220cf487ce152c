#include "geometry/elementwise.h"

#include "base/error.h"
#include "geometry/broadcast.h"

namespace runnel {
namespace {

PartialShape one_shape(const PartialShape& a, const PartialShape& b) {
  require(a.is_compatible_with(b), "the inputs must have the same shape, but have ", a, " and ", b);
  return a.merged_with(b);
}

PartialShape biased_shape(const PartialShape& value, const PartialShape& bias, bool channels_first) {
  require(!bias.has_rank() || bias.rank() == 1, "the bias must be a vector, but has shape ", bias);
  if (!value.has_rank()) return {};
  require(value.rank() >= 2, "the input must have rank 2 or more, but has shape ", value);
  Dims result = value.dims();
  int64_t& channels = result[channels_first ? 1 : value.rank() - 1];
  require(channels < 0 || bias.dim(0) < 0 || channels == bias.dim(0), "a bias of shape ", bias,
          " does not match the channels of an input of shape ", value);
  channels = merge_dims(channels, bias.dim(0));
  return result;
}

PartialShape clipped_shape(PartialShape value, std::span<const PartialShape> bounds) {
  for (const PartialShape& bound : bounds) {
    if (bound.rank() <= 0) continue;
    require(bound.is_compatible_with(value), "a bound must be a scalar or have the input's shape ", value,
            ", but has shape ", bound);
    value = value.merged_with(bound);
  }
  return value;
}

PartialShape selected_shape(const PartialShape& condition, const PartialShape& values) {
  if (condition.rank() <= 0) return values;
  if (condition.rank() == 1 && !values.has_rank()) return values;
  PartialShape expected = condition;
  if (condition.rank() == 1 && values.rank() > 1) {
    expected = condition.followed_by(PartialShape::of_rank(values.rank() - 1));
  }
  require(expected.is_compatible_with(values), "a condition of shape ", condition,
          " selects neither the rows nor the elements of values of shape ", values);
  return values.merged_with(expected);
}

}  // namespace

OperandForm form_for_node(OperandForm form, const Attrs& attrs) {
  const bool channels_first = form == OperandForm::kBias && attrs.get_string_or("data_format", "NHWC") == "NCHW";
  return channels_first ? OperandForm::kBiasFirst : form;
}

PartialShape result_shape(OperandForm form, std::span<const PartialShape> operands) {
  switch (form) {
    case OperandForm::kUnary:
      break;
    case OperandForm::kBroadcast:
      return broadcast_shapes(operands[0], operands[1]);
    case OperandForm::kSameShape:
      return one_shape(operands[0], operands[1]);
    case OperandForm::kBias:
    case OperandForm::kBiasFirst:
      return biased_shape(operands[0], operands[1], form == OperandForm::kBiasFirst);
    case OperandForm::kClip:
      return clipped_shape(operands[0], operands.subspan(1));
    case OperandForm::kSelect:
      return selected_shape(operands[0], one_shape(operands[1], operands[2]));
    case OperandForm::kSelectV2:
      return broadcast_shapes(operands[0], broadcast_shapes(operands[1], operands[2]));
  }
  return operands[0];
}

Dims align_operands(OperandForm form, std::span<Dims> operands) {
  // The commonest cases first, because small tensors pay for every copy of a shape.
  if (form == OperandForm::kUnary) return operands[0];
  if (form == OperandForm::kBroadcast && (operands[1].empty() || operands[0] == operands[1])) return operands[0];

  PartialShape shapes[3];
  for (size_t i = 0; i < operands.size(); ++i) shapes[i] = operands[i];
  Dims result = result_shape(form, {shapes, operands.size()}).dims();
  if (form == OperandForm::kBiasFirst) operands[1].append(Dims::filled(result.size() - 2, 1));
  if (form == OperandForm::kSelect) operands[0].append(Dims::filled(result.size() - operands[0].size(), 1));
  return result;
}

bool may_broadcast(const PartialShape& a, const PartialShape& b) {
  for (int axis = 1; axis <= a.rank() && axis <= b.rank(); ++axis) {
    const int64_t first = a.dim(-axis);
    const int64_t second = b.dim(-axis);
    if (first != second && first != 1 && second != 1 && first >= 0 && second >= 0) return false;
  }
  return true;
}

Dims axes_to_sum(const Dims& shape, const Dims& other) {
  if (shape == other) return {};
  const Dims target = broadcast_dims(shape, other);
  const int added = target.size() - shape.size();
  Dims axes;
  for (int axis = 0; axis < target.size(); ++axis) {
    if (axis < added || shape[axis - added] == 1) axes.push_back(axis);
  }
  return axes;
}

}  // namespace runnel
