// The shapes of the ops that join strings.
#pragma once

#include <span>

#include "base/shape.h"

namespace runnel {

// StringJoin's inputs are scalars, or else all of one shape.
PartialShape joined_shape(std::span<const PartialShape> inputs);

struct ReduceJoinPlan {
  Dims output_shape;
  // The input's axes from slowest to fastest: those that are kept, then the joined ones, the first listed last.
  Dims axis_order;
};

// `shape` may have unknown sizes.
ReduceJoinPlan plan_reduce_join(const Dims& shape, const Dims& axes, bool keep_dims);

}  // namespace runnel
