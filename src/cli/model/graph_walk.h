// Walks over graphs and the functions that they run.
#pragma once

#include <optional>
#include <set>

#include "runnel/runnel.hpp"

namespace runnel::cli {

using Operations = std::vector<TF_Operation*>;
using OutputSet = std::set<std::pair<TF_Operation*, int>>;

std::string tensor_name(TF_Output output);  // "node:0"
bool has_type(TF_Operation* operation, std::initializer_list<std::string_view> types);
bool is_variable(TF_Operation* operation);
// It draws numbers that differ from one process to the next.
bool is_unseeded(TF_Operation* operation);
std::optional<Shape> shape_in(TF_Graph* graph, TF_Output output);

Operations operations_of(TF_Graph* graph);
std::vector<TF_Output> data_inputs_of(TF_Operation* operation);
Operations control_inputs_of(TF_Operation* operation);

// What must run to compute `roots` when `fed` are given, in the graph's order. A root's index may be -1, for a target.
Operations needed_operations(TF_Graph* graph, std::vector<TF_Output> roots, const OutputSet& fed);

// Some of a graph's operations, or all of a function's.
struct Body {
  std::string function;  // empty for the graph
  std::shared_ptr<TF_Graph> graph;
  Operations operations;
  std::string error;  // why the function cannot be read
};

// The operations, and then each function that they reach, once.
std::vector<Body> with_functions(const Graph& graph, Operations operations);

}  // namespace runnel::cli
