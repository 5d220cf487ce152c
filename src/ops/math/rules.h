// What the definitions of the element-wise ops share.
#pragma once

#include "geometry/elementwise.h"
#include "graph/gradient_context.h"
#include "graph/op_registry.h"
#include "graph/shape_context.h"

namespace runnel {

PartialShape elementwise_shape(const ShapeContext& context, OperandForm form);

template <OperandForm kForm>
void shape_of_form(ShapeContext& context) {
  context.set_output(0, elementwise_shape(context, kForm));
}

// These also work out the known elements of small integer tensors, so that arithmetic on shapes is followed.
void integer_arithmetic_shape(ShapeContext& context);
void negation_shape(ShapeContext& context);
void cast_shape(ShapeContext& context);

// Sets the gradient of a broadcast input from one that has the output's shape.
void set_unbroadcast(GradientContext& context, int input, const Value& gradient);

// A constant of the same dtype as `value`.
inline Value number_like(const Value& value, double number) { return value.scope->scalar(number, value.dtype()); }

}  // namespace runnel
