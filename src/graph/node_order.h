// Orders nodes so that each follows what it reads, and otherwise as they were written.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "graph/defs.h"

namespace runnel {

// These accept the Ref forms too.
bool is_merge(std::string_view op);
bool is_switch(std::string_view op);
bool is_enter(std::string_view op);
bool is_exit(std::string_view op);
bool is_next_iteration(std::string_view op);

// Numbered items, each with the items that must come before it.
class Dependencies {
 public:
  // Starts the next item. `name` is for errors, and must outlive this object.
  void add_item(std::string_view name);
  void add_dependency(int item) { dependencies_.push_back(item); }

  // Fails on a cycle.
  std::vector<int> order() const;

 private:
  std::vector<std::string_view> names_;
  std::vector<size_t> starts_;
  std::vector<int> dependencies_;
};

// Positions in `nodes`. Inputs that name no node are ignored, as are a loop's back edges. Fails on a repeated name.
std::vector<int> dependency_order(std::span<const NodeDef> nodes);

// The node that an input such as "^a", "a:1" or "a:out:1" names.
std::string_view source_node_name(std::string_view input);

}  // namespace runnel
