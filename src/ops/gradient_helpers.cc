#include "ops/gradient_helpers.h"

namespace runnel {

Value sum_to_shape(Scope& scope, const Value& gradient, const Value& shape) {
  const Value stretched_axes = scope.op("BroadcastGradientArgs", {shape, scope.shape_of(gradient, shape.dtype())});
  return scope.reshape(scope.op("Sum", {gradient, stretched_axes}), shape);
}

Value sum_like(Scope& scope, const Value& gradient, const Value& operand) {
  return sum_to_shape(scope, gradient, scope.shape_of(operand));
}

}  // namespace runnel
