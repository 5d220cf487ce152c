// What a shape rule sees. A rule says what it can, leaves the rest unknown, and throws only for inputs that no run
// could accept. Any input may have unknown rank or sizes.
#pragma once

#include <span>

#include "base/attrs.h"
#include "base/error.h"
#include "graph/value_info.h"

namespace runnel {

class Graph;
struct Node;

class ShapeContext {
 public:
  // `outputs` has one entry per output of the node. `depth` counts the enclosing function bodies.
  ShapeContext(const Graph& graph, const Node& node, std::span<const ValueInfo* const> inputs,
               std::span<ValueInfo> outputs, int depth = 0)
      : graph_(graph), node_(node), inputs_(inputs), outputs_(outputs), depth_(depth) {}

  std::string_view op() const;
  const Attrs& attrs() const;
  int input_count() const { return static_cast<int>(inputs_.size()); }
  int output_count() const { return static_cast<int>(outputs_.size()); }
  DType input_dtype(int index) const;
  DType output_dtype(int index) const;

  const PartialShape& input(int index) const { return info(index).shape; }
  const ValueInfo& info(int index) const;
  // An input's value, where it is known.
  const Tensor* constant(int index) const;
  std::optional<Dims> ints(int index) const;
  std::optional<int64_t> scalar_int(int index) const;
  // An integer input's elements with kUnknownInt for the gaps, if its length is known and small.
  std::optional<Dims> partial_ints(int index) const;
  // An integer vector read as a shape. Negative elements are unknown sizes; a scalar -1 is the unknown rank.
  PartialShape shape_from(int index) const;

  void set_output(int index, PartialShape shape);
  // Also records an integer output's elements (with kUnknownInt for the gaps), so that shape arithmetic is followed.
  void set_output_ints(int index, PartialShape shape, Dims values);
  void forward(int output, int input) { output_info(output) = info(input); }
  ValueInfo& output_info(int index);

  // What a function's results are, given these arguments. Unknown if that cannot be worked out.
  std::vector<ValueInfo> infer_call(const FunctionRef& function, std::span<const ValueInfo> arguments) const;

 private:
  const Graph& graph_;
  const Node& node_;
  std::span<const ValueInfo* const> inputs_;
  std::span<ValueInfo> outputs_;
  int depth_;
};

// Common rules.
void same_shape(ShapeContext& context);     // every output is shaped like input 0
void forward_value(ShapeContext& context);  // output 0 is input 0, with all that is known of it
void scalar_shape(ShapeContext& context);   // every output is a scalar
template <int kInput>
void shape_of_input(ShapeContext& context) {
  context.set_output(0, context.input(kInput));
}
template <int kInput>
void shape_from_input(ShapeContext& context) {
  context.set_output(0, context.shape_from(kInput));
}

}  // namespace runnel
