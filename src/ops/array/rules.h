// What the shape and gradient rules of the array, sparse and ragged ops share.
#pragma once

#include "geometry/view.h"
#include "graph/gradient_context.h"
#include "graph/op_registry.h"
#include "graph/shape_context.h"

namespace runnel {

// The elements of an input that may take part in shape arithmetic: a small int32 or int64 tensor of known shape.
std::optional<Dims> tracked_ints(const ShapeContext& context, int input);

// Sets an output that holds a view of an input, and passes on what is known of those elements.
void set_output_view(ShapeContext& context, int output, int input, const View& view, const Dims& shape);

// An input's sizes, given a vector that has one entry per axis; nothing if neither tells the rank.
std::optional<Dims> sizes_matching(const ShapeContext& context, int input, int per_axis_input);

// An integer input's `count` elements, with kUnknownInt for those that are not known.
Dims ints_or_gaps(const ShapeContext& context, int input, int count);

// The value of an integer input, if it is known while the graph is built.
std::optional<Dims> constant_ints(GradientContext& g, int input);

// The forward op again, with some of its inputs replaced and its type attributes inferred anew.
std::vector<Value> repeat_forward(GradientContext& g, std::initializer_list<std::pair<int, Value>> replaced);

// A few ops take int16 indices, which the ops in their gradients do not.
constexpr DType index_dtype_for(DType dtype) { return dtype == DType::kInt16 ? DType::kInt32 : dtype; }

Value sum_of_all(Scope& scope, const Value& value);
Value stack(Scope& scope, const std::vector<Value>& values, int axis = 0);

// A tensor of the int64 shape given whose elements are their own flat positions.
Value flat_positions(Scope& scope, const Value& shape);

// The gradient of a tensor of `shape` from which rows were picked. `picks` holds flat positions in its leading
// sizes `indexed`; a negative one picks nothing. Both shapes are int64.
Value sum_picked(Scope& scope, const Value& gradient, const Value& picks, const Value& indexed, const Value& shape);

// Sets the gradient of the scalar input `filler`, which the op puts wherever `output` has no element of input `data`.
void set_filler_gradient(GradientContext& g, int filler, int data, int output = 0);

}  // namespace runnel
