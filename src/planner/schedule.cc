#include "planner/schedule.h"

#include <map>
#include <set>

#include "base/error.h"
#include "graph/graph.h"
#include "graph/node_order.h"

namespace runnel {
namespace {

constexpr int kMaxLoopDepth = 100;
constexpr int kNone = -1;

class Scheduler {
 public:
  Scheduler(const Graph& graph, const Endpoints& endpoints)
      : graph_(graph), endpoints_(endpoints), places_(graph.node_count()) {
    for (const Output& feed : endpoints.feeds) {
      require(fed_.emplace(feed.node, feed.index).second, "tensor '", feed, "' is fed more than once");
    }
    for (const Node* node : endpoints.finished) places_[node->id].is_finished = true;
  }

  std::vector<Frame> run() {
    frames_.emplace_back();
    for (const Node* node : ordered(needed_nodes())) place(*node);
    for (const Output& fetch : endpoints_.fetches) {
      require(is_fed(fetch) || places_[fetch.node->id].output_frame == 0, "'", fetch,
              "' is inside a loop, so it cannot be fetched");
    }
    for (size_t frame = 0; frames_.size() > 1 && frame < frames_.size(); ++frame) keep_loops_whole(frame);
    return std::move(frames_);
  }

 private:
  struct Place {
    bool is_needed = false;
    bool is_finished = false;
    int frame = kNone;
    int output_frame = kNone;
    int position = kNone;
  };

  bool is_fed(Output tensor) const { return fed_.contains({tensor.node, tensor.index}); }

  // A fed node need not run for the sake of a control edge, unless it has effects.
  bool is_replaced(const Node* node) const {
    if (places_[node->id].is_finished) return true;
    return node->output_count() == 1 && fed_.contains({node, 0}) && (node->inputs.empty() || !node->def);
  }

  template <class Visit>
  void for_each_source(const Node& node, bool with_back_edges, Visit visit) const {
    for (const Output& input : node.inputs) {
      if (!input) fail(Code::kInvalidArgument, describe(node), " has an input that is not connected");
      const bool is_back_edge = is_merge(node.op) && is_next_iteration(input.node->op);
      if (!is_fed(input) && (with_back_edges || !is_back_edge)) visit(input.node);
    }
    for (const Node* source : node.control_inputs) {
      if (!is_replaced(source)) visit(source);
    }
  }

  std::vector<const Node*> needed_nodes() {
    std::vector<const Node*> pending;
    const auto need = [&](const Node* node) {
      if (!std::exchange(places_[node->id].is_needed, true)) pending.push_back(node);
    };
    for (const Output& fetch : endpoints_.fetches) {
      if (!is_fed(fetch)) need(fetch.node);
    }
    for (const Node* target : endpoints_.targets) {
      if (!is_replaced(target)) need(target);
    }
    while (!pending.empty()) {
      const Node* node = pending.back();
      pending.pop_back();
      for_each_source(*node, true, need);
    }
    // Reads go last, so each runs just before whatever needs it: a value held across an update would force a copy.
    std::vector<const Node*> nodes;
    for (const bool reads : {false, true}) {
      for (int id = 0; id < graph_.node_count(); ++id) {
        if (places_[id].is_needed && (graph_.node(id)->op == "ReadVariableOp") == reads)
          nodes.push_back(graph_.node(id));
      }
    }
    return nodes;
  }

  std::vector<const Node*> ordered(const std::vector<const Node*>& nodes) {
    for (size_t i = 0; i < nodes.size(); ++i) places_[nodes[i]->id].position = static_cast<int>(i);
    Dependencies dependencies;
    for (const Node* node : nodes) {
      dependencies.add_item(node->name);
      for_each_source(*node, false,
                      [&](const Node* source) { dependencies.add_dependency(places_[source->id].position); });
    }
    std::vector<const Node*> result;
    for (const int position : dependencies.order()) result.push_back(nodes[position]);
    return result;
  }

  int frame_of(const Node& node) const {
    int frame = kNone;
    const auto meet = [&](int other) {
      if (frame != kNone && frame != other)
        fail(Code::kInvalidArgument, describe(node), " has inputs from different loops");
      frame = other;
    };
    for_each_source(node, false, [&](const Node* source) { meet(places_[source->id].output_frame); });
    for (const Output& input : node.inputs) {
      if (is_fed(input)) meet(0);
    }
    return frame == kNone ? 0 : frame;
  }

  int inner_frame(int parent, const std::string& name) {
    const auto [entry, is_new] = inner_frames_.emplace(std::pair(parent, name), frames_.size());
    if (is_new) {
      require(frames_[parent].depth < kMaxLoopDepth, "loops are nested more than ", kMaxLoopDepth, " deep");
      frames_.push_back({name, parent, frames_[parent].depth + 1});
      frames_[parent].items.push_back({nullptr, entry->second});
    }
    return entry->second;
  }

  void place(const Node& node) {
    Place& place = places_[node.id];
    place.frame = place.output_frame = frame_of(node);
    frames_[place.frame].items.push_back({&node, kNone});
    if (is_enter(node.op)) {
      place.output_frame = inner_frame(place.frame, node.attrs.get_string("frame_name"));
      frames_[place.output_frame].enters.push_back(&node);
    } else if (is_exit(node.op) || is_next_iteration(node.op)) {
      if (place.frame == 0) fail(Code::kInvalidArgument, describe(node), " is not inside a loop");
      Frame& frame = frames_[place.frame];
      (is_exit(node.op) ? frame.exits : frame.next_iterations).push_back(&node);
      if (is_exit(node.op)) place.output_frame = frame.parent;
    }
  }

  // An inner loop runs as one step: after all its Enters, and before whatever reads an Exit.
  void keep_loops_whole(size_t index) {
    std::vector<Frame::Item>& items = frames_[index].items;
    std::map<int, int> loop_positions;
    for (int i = 0; i < std::ssize(items); ++i) {
      (items[i].node ? places_[items[i].node->id].position : loop_positions[items[i].frame]) = i;
    }
    if (loop_positions.empty()) return;
    Dependencies dependencies;
    const auto depend_on = [&](const Node* source) {
      const Place& place = places_[source->id];
      if (place.frame == static_cast<int>(index)) {
        dependencies.add_dependency(place.position);
      } else if (const auto loop = loop_positions.find(place.frame); loop != loop_positions.end()) {
        dependencies.add_dependency(loop->second);
      }
    };
    for (const Frame::Item& item : items) {
      dependencies.add_item(item.node ? item.node->name : frames_[item.frame].name);
      if (item.node) {
        for_each_source(*item.node, false, depend_on);
      } else {
        for (const Node* enter : frames_[item.frame].enters) depend_on(enter);
      }
    }
    std::vector<Frame::Item> sorted;
    for (const int position : dependencies.order()) sorted.push_back(items[position]);
    items = std::move(sorted);
  }

  const Graph& graph_;
  const Endpoints& endpoints_;
  std::set<std::pair<const Node*, int>> fed_;
  std::vector<Place> places_;  // by node id
  std::vector<Frame> frames_;
  std::map<std::pair<int, std::string>, int> inner_frames_;
};

}  // namespace

std::vector<Frame> schedule(const Graph& graph, const Endpoints& endpoints) {
  return Scheduler(graph, endpoints).run();
}

}  // namespace runnel
