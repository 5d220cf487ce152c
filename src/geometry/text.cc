#include "geometry/text.h"

#include "base/error.h"

namespace runnel {

PartialShape joined_shape(std::span<const PartialShape> inputs) {
  PartialShape shape;
  bool all_scalars = true;
  for (const PartialShape& input : inputs) {
    all_scalars &= input.rank() == 0;
    if (input.rank() > 0) shape = shape.merged_with(input);
  }
  return all_scalars ? PartialShape::scalar() : shape;
}

ReduceJoinPlan plan_reduce_join(const Dims& shape, const Dims& axes, bool keep_dims) {
  Dims joined;
  Dims is_joined = Dims::filled(shape.size(), 0);
  for (const int64_t listed : axes) {
    const int axis = canonical_axis(listed, shape.size());
    require(is_joined[axis] == 0, "axis ", listed, " is listed twice");
    is_joined[axis] = 1;
    joined.insert(0, axis);
  }
  ReduceJoinPlan plan;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (is_joined[axis] == 0) {
      plan.axis_order.push_back(axis);
      plan.output_shape.push_back(shape[axis]);
    } else if (keep_dims) {
      plan.output_shape.push_back(1);
    }
  }
  plan.axis_order.append(joined);
  return plan;
}

}  // namespace runnel
