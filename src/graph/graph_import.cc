#include <charconv>
#include <set>
#include <unordered_map>

#include "base/error.h"
#include "graph/budgets.h"
#include "graph/function.h"
#include "graph/graph.h"
#include "graph/graph_def.h"
#include "graph/node_order.h"

namespace runnel {
namespace {

// Up to this producer version, a shape attribute could not tell a scalar from an unknown rank.
constexpr int kLastVersionWithoutScalarShapes = 21;

class Importer {
 public:
  Importer(Graph& graph, GraphDef& def, const ImportOptions& options) : graph_(graph), def_(def), options_(options) {}

  ImportResults run() {
    check_options();
    choose_names();
    for (const int position : dependency_order(def_.nodes)) add_node(def_.nodes[position]);
    for (const BackEdge& edge : back_edges_) graph_.set_input(edge.merge, edge.index, imported_output(edge.source));
    return results();
  }

 private:
  struct Imported {
    std::string name;
    Node* node = nullptr;
    bool follows_dependencies = false;  // it waits, maybe through others, for the options' control dependencies
  };
  struct BackEdge {
    Node* merge;
    int index;
    TensorName source;
  };

  void check_options() const {
    for (const auto& [name, output] : options_.input_map) {
      require(output.node && output.node->graph == &graph_, "the input mapped to '", name.node,
              "' is not in this graph");
      require((name.index == TensorName::kControlIndex) == (output.index == TensorName::kControlIndex),
              "the input mapping for '", name.node, "' joins a control edge and a tensor");
    }
  }

  bool is_free(const std::string& name) const { return !graph_.is_name_taken(name); }

  void choose_names() {
    prefix_ = options_.prefix;
    if (prefix_.ends_with('/')) prefix_.pop_back();
    for (int suffix = 1; !prefix_.empty() && options_.uniquify_prefix && !is_free(prefix_); ++suffix) {
      if (std::string candidate = cat(prefix_, '_', suffix); is_free(candidate)) prefix_ = std::move(candidate);
    }
    if (!prefix_.empty()) prefix_ += '/';
    nodes_.reserve(def_.nodes.size());
    for (const NodeDef& node : def_.nodes) nodes_[node.name].name = prefix_ + node.name;
    if (!options_.uniquify_names) return;
    std::set<std::string> chosen;
    for (const NodeDef& node : def_.nodes) {
      std::string& name = nodes_[node.name].name;
      if (is_free(name)) continue;
      for (int suffix = 1; !is_free(name) || nodes_.contains(name.substr(prefix_.size())) || chosen.contains(name);) {
        name = cat(prefix_, node.name, '_', suffix++);
      }
      chosen.insert(name);
      frame_suffix_ = cat('_', graph_.node_count());
    }
  }

  Imported& imported(std::string_view name) {
    const auto found = nodes_.find(name);
    require(found != nodes_.end(), "the GraphDef has no node '", name, "'");
    return found->second;
  }

  Output imported_output(const TensorName& name) { return {imported(name.node).node, name.index}; }

  const Output* mapping_for(const TensorName& name) {
    const auto found = options_.input_map.find(name);
    if (found == options_.input_map.end()) return nullptr;
    used_mappings_.insert(name);
    return &found->second;
  }

  void update_attrs(NodeDef& node) {
    const AttrValue* shape = node.attrs.find("shape");
    if (node.op == "Placeholder" && def_.versions.producer <= kLastVersionWithoutScalarShapes && shape &&
        *shape == AttrValue(PartialShape::scalar())) {
      node.attrs.set("shape", PartialShape());
    }
    if (prefix_.empty() && frame_suffix_.empty()) return;
    if (is_enter(node.op)) node.attrs.set("frame_name", prefix_ + node.attrs.get_string("frame_name") + frame_suffix_);
    if (!node.attrs.has("_class")) return;
    constexpr std::string_view kColocation = "loc:@";
    std::vector<std::string> classes = node.attrs.get_strings("_class");
    for (std::string& entry : classes) {
      if (!entry.starts_with(kColocation)) continue;
      const auto other = nodes_.find(std::string_view(entry).substr(kColocation.size()));
      if (other != nodes_.end()) entry = cat(kColocation, other->second.name);
    }
    node.attrs.set("_class", std::move(classes));
  }

  void add_node(NodeDef& node) {
    Imported& self = imported(node.name);
    NodeSpec spec{self.name, node.op};
    const size_t first_back_edge = back_edges_.size();
    try {
      update_attrs(node);
      for (const std::string& input : node.inputs) add_input(TensorName::parse(input), self, spec);
    } catch (const Error&) {
      rethrow_with_context(cat("node '", node.name, "' (", node.op, ")"));
    }
    if (!self.follows_dependencies) {
      spec.control_inputs.insert(spec.control_inputs.end(), options_.control_dependencies.begin(),
                                 options_.control_dependencies.end());
      self.follows_dependencies = true;
    }
    spec.attrs = std::move(node.attrs);
    spec.device = node.device.empty() ? options_.default_device : node.device;
    spec.other_fields = std::move(node.other_fields);
    try {
      self.node = graph_.add(std::move(spec), Checking::kLenient);
    } catch (const Error& error) {
      if (error.code() != Code::kOutOfRange) throw;
      fail(Code::kInvalidArgument, error.message());  // a missing output is a fault of the file
    }
    outputs_.add_node(*self.node);
    for (size_t i = first_back_edge; i < back_edges_.size(); ++i) back_edges_[i].merge = self.node;
  }

  void add_input(const TensorName& name, Imported& self, NodeSpec& spec) {
    Output source;
    if (const Output* mapped = mapping_for(name)) {
      source = *mapped;
    } else {
      source = imported_output(name);
      self.follows_dependencies |= imported(name.node).follows_dependencies;
    }
    if (name.index == TensorName::kControlIndex) return spec.control_inputs.push_back(source.node);
    if (!source) back_edges_.push_back({nullptr, static_cast<int>(spec.inputs.size()), name});
    if (source) outputs_.add_use(*source.node, source.index);
    spec.inputs.push_back(source);
  }

  ImportResults results() {
    ImportResults results;
    for (const auto& [name, output] : options_.input_map) {
      if (used_mappings_.contains(name)) continue;
      const auto found = nodes_.find(name.node);
      if (found == nodes_.end() || name.index >= found->second.node->output_count()) {
        results.missing_unused_mappings.push_back(name);
      }
    }
    for (const TensorName& name : options_.return_outputs) {
      const Output* mapped = mapping_for(name);
      const Output output = mapped ? *mapped : imported_output(name);
      require(output.index >= TensorName::kControlIndex &&
                  (!output.node->def || output.index < output.node->output_count()),
              "node '", name.node, "' has no output ", name.index, " to return");
      results.outputs.push_back(output);
    }
    for (const std::string& name : options_.return_nodes) results.nodes.push_back(imported(name).node);
    return results;
  }

  Graph& graph_;
  GraphDef& def_;
  const ImportOptions& options_;
  std::string prefix_;
  std::string frame_suffix_;  // keeps the loops of a renamed copy apart from the original's
  std::unordered_map<std::string_view, Imported> nodes_;
  std::vector<BackEdge> back_edges_;
  std::set<TensorName> used_mappings_;
  OutputBudget outputs_;
};

void check_versions(const Versions& versions) {
  require(versions.min_consumer <= kGraphVersion, "the graph needs GraphDef version ", versions.min_consumer,
          " or later, and this library reads up to ", kGraphVersion);
  for (const int32_t bad : versions.bad_consumers) {
    require(bad != kGraphVersion, "the graph must not be read by GraphDef version ", kGraphVersion);
  }
}

}  // namespace

TensorName TensorName::parse(std::string_view text) {
  if (text.starts_with('^')) return {std::string(text.substr(1)), kControlIndex};
  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return {std::string(text), 0};
  int index = 0;
  const auto [end, error] = std::from_chars(text.data() + colon + 1, text.data() + text.size(), index);
  if (error != std::errc() || end != text.data() + text.size() || index < 0) return {std::string(text), 0};
  return {std::string(text.substr(0, colon)), index};
}

ImportResults import_graph(Graph& graph, GraphDef def, const ImportOptions& options) {
  check_versions(def.versions);
  LibraryTransaction functions(graph.library());
  GraphTransaction nodes(graph);
  for (const auto& function : def.functions) graph.library().add(function);
  for (const auto& [function, gradient] : def.gradients) graph.library().set_gradient(function, gradient);
  const bool was_empty = graph.node_count() == 0;
  ImportResults results = Importer(graph, def, options).run();
  Versions& versions = graph.versions();
  if (was_empty || def.versions.producer < versions.producer) versions.producer = def.versions.producer;
  if (def.versions.min_consumer > versions.min_consumer) versions.min_consumer = def.versions.min_consumer;
  nodes.commit();
  functions.commit();
  return results;
}

}  // namespace runnel
