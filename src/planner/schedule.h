// Picks the nodes that a run needs, and fixes their order: after their inputs, and otherwise as they were written,
// except that a variable is read just before its value is first needed.
#pragma once

#include <span>
#include <vector>

#include "graph/node.h"

namespace runnel {

struct Endpoints {
  std::span<const Output> feeds;
  std::span<const Output> fetches;
  std::span<Node* const> targets;
  std::span<Node* const> finished = {};  // see RunRequest
};

// The top level, or one Enter/Exit loop. An Enter is in the frame that it leaves, and an Exit in the loop.
struct Frame {
  struct Item {
    const Node* node;  // or else a whole inner loop
    int frame;
  };

  std::string name;
  int parent = -1;
  int depth = 0;
  std::vector<Item> items = {};
  std::vector<const Node*> enters = {};
  std::vector<const Node*> next_iterations = {};
  std::vector<const Node*> exits = {};
};

// Frame 0 is the top level.
std::vector<Frame> schedule(const Graph& graph, const Endpoints& endpoints);

}  // namespace runnel
