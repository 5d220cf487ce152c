#include "graph/function_builder.h"

#include "base/error.h"
#include "graph/function.h"
#include "graph/graph.h"

namespace runnel {

Parameter Parameter::like(const Value& value) { return {value.dtype(), value.node->graph->info(value).contents}; }

std::vector<Parameter> parameters_like(std::span<const Value> values) {
  std::vector<Parameter> parameters;
  for (const Value& value : values) parameters.push_back(Parameter::like(value));
  return parameters;
}

Node* add_argument(Graph& body, DType dtype, int index) {
  return body.add({Scope(body).unique_name(cat("argument", index)), "_Arg", {}, {}, {{"T", dtype}, {"index", index}}});
}

FunctionRef define_function(FunctionLibrary& library, std::string_view name, std::span<const Parameter> parameters,
                            const FunctionRecipe& recipe) {
  FunctionBody body = FunctionBody::empty(library);
  Scope scope(*body.graph);
  std::vector<Value> arguments;
  for (const Parameter& parameter : parameters) {
    body.arguments.push_back(add_argument(*body.graph, parameter.dtype, body.graph->node_count()));
    body.graph->set_contents(arguments.emplace_back(scope.wrap({body.arguments.back(), 0})), parameter.contents);
  }
  // TensorFlow wants every result to come from a node.
  for (const Value& result : recipe(scope, arguments)) body.results.push_back(scope.op("Identity", {result}));
  for (int id = static_cast<int>(parameters.size()); id < body.graph->node_count(); ++id) {
    if (body.graph->node(id)->def->is_stateful) body.control_results.push_back(body.graph->node(id));
  }
  return library.add_renamed(body_to_function(body, std::string(name)));
}

bool is_stateful(const FunctionLibrary& library, const FunctionRef& function) {
  const std::shared_ptr<const Function> found = library.find(function.name);
  return found && found->def().signature.is_stateful;
}

std::vector<Value> call_function(Scope& scope, const FunctionRef& function, const std::vector<Value>& arguments) {
  FunctionLibrary& library = scope.graph().library();
  std::vector<DType> result_dtypes;
  for (const Output& result : library.instantiate(function)->results) result_dtypes.push_back(result.dtype());
  return scope.op_outputs(is_stateful(library, function) ? "StatefulPartitionedCall" : "PartitionedCall", arguments,
                          {{"f", function}, {"Tout", std::move(result_dtypes)}});
}

}  // namespace runnel
