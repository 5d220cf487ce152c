// Pieces that the gradient rules of several families share.
#pragma once

#include "graph/scope.h"

namespace runnel {

// Undoes a broadcast: sums `gradient` over the axes along which a tensor of `shape` was stretched to match it.
Value sum_to_shape(Scope& scope, const Value& gradient, const Value& shape);

// The same, for the shape of `operand`.
Value sum_like(Scope& scope, const Value& gradient, const Value& operand);

}  // namespace runnel
