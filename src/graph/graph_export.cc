#include "base/text.h"
#include "graph/function.h"
#include "graph/graph.h"
#include "graph/graph_def.h"

namespace runnel {

NodeDef export_node(const Node& node) {
  NodeDef def{node.name, node.op, {}, node.device, node.attrs, node.other_fields};
  for (const Output& input : node.inputs)
    def.inputs.push_back(input && input.index == 0 ? input.node->name : cat(input));
  for (const Node* source : node.control_inputs) def.inputs.push_back('^' + source->name);
  return def;
}

GraphDef export_graph(const Graph& graph) {
  GraphDef def{{}, graph.library().functions(), graph.library().gradients(), graph.versions()};
  def.nodes.reserve(graph.node_count());
  for (int id = 0; id < graph.node_count(); ++id) def.nodes.push_back(export_node(*graph.node(id)));
  return def;
}

}  // namespace runnel
