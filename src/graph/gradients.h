// Reverse-mode differentiation of a graph.
#pragma once

#include <optional>
#include <set>
#include <span>

#include "graph/node.h"

namespace runnel {

// Whether a gradient can flow through a tensor of this dtype.
bool is_differentiable(DType dtype);

// The tensors that some sources affect along differentiable paths.
class Influence {
 public:
  Influence(const Graph& graph, std::span<const Output> sources);

  bool contains(Output tensor) const;

 private:
  std::set<std::pair<const Node*, int>> sources_;
  std::vector<bool> reached_;  // by node id
};

// Adds nodes under `prefix` that compute d(sum of ys * seeds)/dx for each x. A null seed stands for ones. The result
// for an x that no gradient reaches is null.
std::vector<Output> backpropagate(Graph& graph, const std::string& prefix, std::span<const Output> ys,
                                  std::span<const Output> xs, std::span<const Output> seeds);

// As TF_AddGradientsWithPrefix: `seeds` may be empty, a given prefix must be unused, an x that no gradient reaches is
// an error, and a failure leaves the graph unchanged.
std::vector<Output> add_gradients(Graph& graph, const std::optional<std::string>& prefix, std::span<const Output> ys,
                                  std::span<const Output> xs, std::span<const Output> seeds);

}  // namespace runnel
