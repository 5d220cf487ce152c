// Between a Graph and its plain description.
#pragma once

#include <map>

#include "graph/defs.h"
#include "graph/node.h"

namespace runnel {

// "node:1" as its parts. The index of "^node" is kControlIndex.
struct TensorName {
  std::string node;
  int index = 0;

  static constexpr int kControlIndex = -1;
  static TensorName parse(std::string_view text);
  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 mistakes the generated comparison with 0 for a pointer
  friend auto operator<=>(const TensorName& a, const TensorName& b) = default;
};

// As TF_ImportGraphDefOptions.
struct ImportOptions {
  std::string prefix;
  std::string default_device;
  bool uniquify_names = false;
  bool uniquify_prefix = false;
  std::map<TensorName, Output> input_map;  // a control source maps to {node, kControlIndex}
  std::vector<Node*> control_dependencies;
  std::vector<TensorName> return_outputs;
  std::vector<std::string> return_nodes;
};

struct ImportResults {
  std::vector<Output> outputs;
  std::vector<Node*> nodes;
  std::vector<TensorName> missing_unused_mappings;
};

// A failure leaves the graph's nodes and functions as they were.
ImportResults import_graph(Graph& graph, GraphDef def, const ImportOptions& options = {});

NodeDef export_node(const Node& node);
GraphDef export_graph(const Graph& graph);

}  // namespace runnel
