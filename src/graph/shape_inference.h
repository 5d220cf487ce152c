// Applies shape rules to nodes and function bodies.
#pragma once

#include <span>
#include <vector>

#include "graph/node.h"
#include "graph/value_info.h"

namespace runnel {

// What is known of each node's outputs, by node id. Nodes past its end are unknown.
using InfoTable = std::vector<std::vector<ValueInfo>>;

// Fails if the op's rule rejects the inputs.
std::vector<ValueInfo> infer_node(const Graph& graph, const Node& node, const InfoTable& known, int depth = 0);

// Leaves the outputs unknown instead. The kernel reports the problem if the node is ever run.
std::vector<ValueInfo> infer_node_leniently(const Graph& graph, const Node& node, const InfoTable& known,
                                            int depth = 0);

}  // namespace runnel
