#include "cli/model/graph_walk.h"

#include <algorithm>

namespace runnel::cli {
namespace {

void add_functions_of(TF_Graph* graph, TF_Operation* caller, std::set<std::string>& seen, std::vector<Body>& bodies) {
  const Status status;
  for (int index = 0;; ++index) {
    const char* name = RN_OperationFunctionName(caller, index);
    if (name && !seen.insert(name).second) continue;
    const std::shared_ptr<TF_Graph> body(RN_OperationFunctionBody(graph, caller, index, status.get()), TF_DeleteGraph);
    if (!name && TF_GetCode(status.get()) != TF_NOT_FOUND) return;
    bodies.push_back(
        {name ? name : "", body, body ? operations_of(body.get()) : Operations(), TF_Message(status.get())});
  }
}

}  // namespace

std::string tensor_name(TF_Output output) {
  return TF_OperationName(output.oper) + (":" + std::to_string(output.index));
}

bool has_type(TF_Operation* operation, std::initializer_list<std::string_view> types) {
  return std::ranges::count(types, TF_OperationOpType(operation)) > 0;
}

bool is_variable(TF_Operation* operation) { return has_type(operation, {"VarHandleOp", "VariableV2", "Variable"}); }

bool is_unseeded(TF_Operation* operation) {
  const auto is_zero = [&](const char* attribute) {
    int64_t value = -1;
    const Status status;
    TF_OperationGetAttrInt(operation, attribute, &value, status.get());
    return TF_GetCode(status.get()) == TF_OK && value == 0;
  };
  return is_zero("seed2") && is_zero("seed");
}

std::optional<Shape> shape_in(TF_Graph* graph, TF_Output output) {
  const int rank = detail::checked(TF_GraphGetTensorNumDims, graph, output);
  if (rank < 0) return std::nullopt;
  Shape shape(rank);
  detail::checked(TF_GraphGetTensorShape, graph, output, shape.data(), rank);
  return shape;
}

Operations operations_of(TF_Graph* graph) {
  Operations operations;
  size_t position = 0;
  while (TF_Operation* operation = TF_GraphNextOperation(graph, &position)) operations.push_back(operation);
  return operations;
}

std::vector<TF_Output> data_inputs_of(TF_Operation* operation) {
  std::vector<TF_Output> inputs;
  for (int i = 0; i < TF_OperationNumInputs(operation); ++i) inputs.push_back(TF_OperationInput({operation, i}));
  return inputs;
}

Operations control_inputs_of(TF_Operation* operation) {
  Operations controls(TF_OperationNumControlInputs(operation));
  TF_OperationGetControlInputs(operation, controls.data(), static_cast<int>(controls.size()));
  return controls;
}

Operations needed_operations(TF_Graph* graph, std::vector<TF_Output> roots, const OutputSet& fed) {
  std::set<TF_Operation*> needed;
  while (!roots.empty()) {
    const auto [operation, index] = roots.back();
    roots.pop_back();
    if (!operation || fed.contains({operation, std::max(index, 0)}) || !needed.insert(operation).second) continue;
    for (const TF_Output input : data_inputs_of(operation)) roots.push_back(input);
    for (TF_Operation* control : control_inputs_of(operation)) roots.push_back({control, -1});
  }
  Operations operations = operations_of(graph);
  std::erase_if(operations, [&](TF_Operation* operation) { return !needed.contains(operation); });
  return operations;
}

std::vector<Body> with_functions(const Graph& graph, Operations operations) {
  const std::shared_ptr<TF_Graph> shared(std::make_shared<Graph>(graph), graph.get());
  std::vector<Body> bodies = {{"", shared, std::move(operations)}};
  std::set<std::string> seen;
  for (size_t next = 0; next < bodies.size(); ++next) {
    const Body body = bodies[next];  // a copy, since the list grows
    for (TF_Operation* operation : body.operations) add_functions_of(body.graph.get(), operation, seen, bodies);
  }
  return bodies;
}

}  // namespace runnel::cli
