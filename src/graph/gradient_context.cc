#include "graph/gradient_context.h"

#include "graph/graph.h"

namespace runnel {

GradientContext::GradientContext(Node& node, std::string prefix, std::vector<Output> output_gradients,
                                 std::vector<bool> wanted)
    : Scope(*node.graph, std::move(prefix)),
      node_(node),
      output_gradients_(std::move(output_gradients)),
      wanted_(std::move(wanted)),
      input_gradients_(node.input_count()) {}

ValueInfo GradientContext::info(const Value& value) const { return graph().info(value); }

Value GradientContext::grad(int output) {
  if (!has_grad(output)) output_gradients_[output] = zero_gradient(*this, {&node_, output});
  return wrap(output_gradients_[output]);
}

Value zero_gradient(Scope& scope, Output value) {
  if (value.dtype() != DType::kResource) return scope.zeros_like(scope.wrap(value));
  const std::vector<ShapeAndType> contents = scope.graph().info(value).contents;
  require(contents.size() == 1, "the dtype of the variable behind '", value, "' is unknown");
  return scope.zeros(scope.op("VariableShape", {scope.wrap(value)}), contents[0].dtype);
}

void identity_gradient(GradientContext& context) { context.set(0, context.grad()); }

}  // namespace runnel
