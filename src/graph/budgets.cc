#include "graph/budgets.h"

#include "base/error.h"
#include "graph/function.h"
#include "graph/graph.h"

namespace runnel {
namespace {

constexpr int64_t kVisitsPerNode = 32;
constexpr int64_t kOutputsPerNode = 16;

}  // namespace

bool ExpansionBudget::admits(const FunctionBody& body) {
  const int64_t nodes = body.graph->node_count() + 1;
  if (seen_.insert(&body).second) nodes_left_ += kVisitsPerNode * nodes;
  if (nodes > nodes_left_) return false;
  nodes_left_ -= nodes;
  return true;
}

void OutputBudget::add_node(const Node& node) { spend(node.output_count() - kOutputsPerNode); }

void OutputBudget::add_use(const Node& source, int output) {
  if (source.def || output < source.output_count()) return;
  spend(int64_t{output} + 1 - source.output_count());
  source.graph->check_output({source.graph->node(source.id), output});
}

void OutputBudget::spend(int64_t outputs) {
  outputs_left_ -= outputs;
  require(outputs_left_ >= 0, "the nodes declare too many outputs; the limit is ", kSpareOutputs, ", and ",
          kOutputsPerNode, " more for each node");
}

}  // namespace runnel
