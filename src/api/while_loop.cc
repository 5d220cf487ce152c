// Loops built from a condition graph and a body graph, as one frame of Enter, Merge, Switch, NextIteration and Exit.
#include "api/graph.h"
#include "graph/graph_def.h"
#include "graph/scope.h"

using namespace runnel;
using namespace runnel::api;

namespace {

// The condition or the body: a graph that starts with one placeholder per loop variable.
struct LoopPart : TF_Graph {
  LoopPart(const Graph& parent, std::span<const Output> variables, std::string_view input_name)
      : TF_Graph{std::make_shared<Graph>(parent.shared_library())} {
    for (const Output& variable : variables) {
      Node* input = graph->add(
          {.name = cat(input_name, inputs.size()), .op = "Placeholder", .attrs = {{"dtype", variable.dtype()}}});
      graph->set_contents({input, 0}, parent.info(variable).contents);
      inputs.push_back({wrap(input), 0});
    }
  }

  std::vector<TF_Output> inputs;
};

// All that a TF_WhileParams points to. It is reached through the condition's graph.
struct PendingLoop : LoopPart {
  PendingLoop(std::shared_ptr<Graph> outer, std::vector<Output> variables)
      : LoopPart(*outer, variables, "cond_input"),
        body(*outer, variables, "body_input"),
        parent(std::move(outer)),
        initial_values(std::move(variables)),
        body_outputs(initial_values.size(), TF_Output{nullptr, -1}) {}

  LoopPart body;
  std::shared_ptr<Graph> parent;
  std::vector<Output> initial_values;
  std::vector<TF_Output> body_outputs;
};

std::unique_ptr<PendingLoop> take_loop(const TF_WhileParams* params) {
  return std::unique_ptr<PendingLoop>(params ? static_cast<PendingLoop*>(params->cond_graph) : nullptr);
}

// Copies a part into `graph` with `values` in the place of its placeholders, and returns the copies of `results`.
// Nodes without inputs wait for `pivot`, which puts them inside the loop.
std::vector<Output> splice(Graph& graph, const std::string& prefix, const LoopPart& part,
                           const std::vector<Value>& values, Node* pivot, const TF_Output* results, int result_count,
                           const char* what) {
  const LockedGraph source(&part);
  ImportOptions options{.prefix = prefix, .control_dependencies = {pivot}};
  for (const auto& [operation, index] : array_of(results, result_count, what)) {
    require(operation != nullptr, what, " is not set");
    const Node& node = *source.node(operation);
    require(index >= 0 && index < node.output_count(), what, " names output ", index, " of ", describe(node),
            ", which has ", node.output_count());
    options.return_outputs.push_back({node.name, index});
  }
  GraphDef def;
  def.versions = source->versions();
  for (int id = 0; id < source->node_count(); ++id) {
    const Node& node = *source->node(id);
    if (id < static_cast<int>(values.size())) {
      options.input_map[{node.name, 0}] = values[id];
      options.input_map[{node.name, TensorName::kControlIndex}] = {pivot, TensorName::kControlIndex};
      continue;
    }
    def.nodes.push_back(export_node(node));
  }
  return import_graph(graph, std::move(def), options).outputs;
}

std::vector<Output> build_loop(Graph& graph, const PendingLoop& loop, const TF_WhileParams& params) {
  const std::string_view wanted = text_of(params.name, "the loop's name");
  require(!wanted.empty(), "the loop's name is empty");
  const std::string name = Scope(graph).unique_name(wanted);
  const int count = static_cast<int>(loop.initial_values.size());
  Scope scope(graph, name);

  std::vector<Value> merges;
  for (const Output& initial : loop.initial_values) {
    const Value entered = scope.op("Enter", {scope.wrap(initial)}, {{"frame_name", name}});
    Node* merge = graph.add({.name = scope.unique_name("Merge"),
                             .op = "Merge",
                             .inputs = {entered, Output()},
                             .attrs = {{"T", initial.dtype()}, {"N", 2}}});
    merges.push_back(scope.wrap({merge, 0}));
  }

  const Output condition =
      splice(graph, name + "/cond", loop, merges, merges[0].node, &params.cond_output, 1, "cond_output")[0];
  require(condition.dtype() == DType::kBool, "cond_output must be a bool, but is ", condition.dtype());
  const Value go_on = scope.op("LoopCond", {scope.wrap(condition)});

  std::vector<Output> exits;
  std::vector<Value> current;
  for (const Value& merge : merges) {
    const std::vector<Value> branches = scope.op_outputs("Switch", {merge, go_on});
    exits.push_back(scope.op("Exit", {branches[0]}));
    current.push_back(branches[1]);
  }

  // A Switch also runs when the loop ends, so the body waits for a node on its true side.
  Node* pivot = scope.node("Identity", {current[0]});
  const std::vector<Output> next =
      splice(graph, name + "/body", loop.body, current, pivot, loop.body_outputs.data(), count, "body_outputs");
  for (int i = 0; i < count; ++i) {
    require(next[i].dtype() == merges[i].dtype(), "loop variable ", i, " is ", merges[i].dtype(),
            ", but the body returns ", next[i].dtype());
    graph.set_input(merges[i].node, 1, scope.op("NextIteration", {scope.wrap(next[i])}));
  }
  return exits;
}

}  // namespace

TF_WhileParams TF_NewWhile(TF_Graph* g, TF_Output* inputs, int ninputs, TF_Status* status) {
  return guarded(status, [&] {
    const LockedGraph locked(g);
    require(ninputs > 0, "a loop needs at least one variable");
    auto* loop = new PendingLoop(g->graph, locked.outputs(inputs, ninputs, "the inputs"));
    return TF_WhileParams{.ninputs = ninputs,
                          .cond_graph = loop,
                          .cond_inputs = loop->inputs.data(),
                          .cond_output = {nullptr, -1},
                          .body_graph = &loop->body,
                          .body_inputs = loop->body.inputs.data(),
                          .body_outputs = loop->body_outputs.data(),
                          .name = nullptr};
  });
}

void TF_FinishWhile(const TF_WhileParams* params, TF_Status* status, TF_Output* outputs) {
  const std::unique_ptr<PendingLoop> loop = take_loop(params);
  guarded(status, [&] {
    require(loop != nullptr, "the parameters do not come from a successful TF_NewWhile");
    check_array(outputs, params->ninputs, "the array for the outputs");
    const LockedGraph locked(*loop->parent);
    GraphTransaction transaction(*locked);
    write_some(build_loop(*locked, *loop, *params), outputs, params->ninputs, [](Output exit) { return wrap(exit); });
    transaction.commit();
  });
}

void TF_AbortWhile(const TF_WhileParams* params) { take_loop(params); }
