#include "graph/node_order.h"

#include <unordered_map>

#include "base/error.h"

namespace runnel {

bool is_merge(std::string_view op) { return op == "Merge" || op == "RefMerge"; }
bool is_switch(std::string_view op) { return op == "Switch" || op == "RefSwitch"; }
bool is_enter(std::string_view op) { return op == "Enter" || op == "RefEnter"; }
bool is_exit(std::string_view op) { return op == "Exit" || op == "RefExit"; }
bool is_next_iteration(std::string_view op) { return op == "NextIteration" || op == "RefNextIteration"; }

void Dependencies::add_item(std::string_view name) {
  names_.push_back(name);
  starts_.push_back(dependencies_.size());
}

std::vector<int> Dependencies::order() const {
  enum class Mark : uint8_t { kNew, kOpen, kDone };
  const int count = static_cast<int>(names_.size());
  std::vector<Mark> marks(count, Mark::kNew);
  std::vector<size_t> next = starts_;
  std::vector<int> ordered;
  std::vector<int> path;
  for (int root = 0; root < count; ++root) {
    if (marks[root] == Mark::kNew) path.push_back(root);
    while (!path.empty()) {
      const int item = path.back();
      marks[item] = Mark::kOpen;
      if (next[item] == (item + 1 < count ? starts_[item + 1] : dependencies_.size())) {
        marks[item] = Mark::kDone;
        ordered.push_back(item);
        path.pop_back();
        continue;
      }
      const int dependency = dependencies_[next[item]++];
      require(marks[dependency] != Mark::kOpen, "the graph has a cycle through node '", names_[dependency], "'");
      if (marks[dependency] == Mark::kNew) path.push_back(dependency);
    }
  }
  return ordered;
}

std::string_view source_node_name(std::string_view input) {
  if (input.starts_with('^')) input.remove_prefix(1);
  return input.substr(0, input.find(':'));
}

std::vector<int> dependency_order(std::span<const NodeDef> nodes) {
  std::unordered_map<std::string_view, int> positions(nodes.size());
  for (const NodeDef& node : nodes) {
    require(positions.emplace(node.name, positions.size()).second, "Node '", node.name, "' is not unique");
  }
  Dependencies dependencies;
  for (const NodeDef& node : nodes) {
    dependencies.add_item(node.name);
    for (const std::string& input : node.inputs) {
      const auto source = positions.find(source_node_name(input));
      if (source == positions.end()) continue;
      const bool is_back_edge = is_merge(node.op) && is_next_iteration(nodes[source->second].op);
      if (!is_back_edge || input.starts_with('^')) dependencies.add_dependency(source->second);
    }
  }
  return dependencies.order();
}

}  // namespace runnel
