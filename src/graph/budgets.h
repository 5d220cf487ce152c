// Allowances that keep the work on a graph in proportion to the size of its file.
#pragma once

#include <cstdint>
#include <set>

namespace runnel {

struct FunctionBody;
struct Node;

// For passes that go through a function again at each call of it. If each of n functions calls the next one twice, that
// would take 2^n steps.
class ExpansionBudget {
 public:
  // The pass may visit `spare_nodes`, and a multiple of the nodes in the distinct bodies that it meets.
  explicit ExpansionBudget(int64_t spare_nodes) : nodes_left_(spare_nodes) {}

  // Whether the pass can afford one more visit. It always can afford the first.
  bool admits(const FunctionBody& body);

 private:
  int64_t nodes_left_;
  std::set<const FunctionBody*> seen_;
};

// For nodes from a file, where a few bytes can declare a million outputs.
class OutputBudget {
 public:
  // All three fail once the nodes have far more outputs than their number explains.
  void add_node(const Node& node);
  // An unknown op has as many outputs as are asked of it.
  void add_use(const Node& source, int output);
  void spend(int64_t outputs);

 private:
  static constexpr int64_t kSpareOutputs = int64_t{1} << 21;
  int64_t outputs_left_ = kSpareOutputs;
};

}  // namespace runnel
