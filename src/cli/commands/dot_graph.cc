#include "cli/commands/dot_graph.h"

#include "cli/data/element_type.h"
#include "cli/support/text.h"

namespace runnel::cli {
namespace {

// Graphviz reads backslashes and HTML's entities inside a label.
std::string label_of(std::initializer_list<std::string> lines) {
  std::vector<std::string> escaped;
  for (const std::string& line : lines) {
    std::string& text = escaped.emplace_back();
    for (const char c : printable(line))
      text += c == '&' ? "&amp;" : c == '"' ? "\\\"" : c == '\\' ? "\\\\" : std::string(1, c);
  }
  return "label=\"" + join(escaped, "\\n") + '"';
}

bool holds_weights(TF_Operation* operation) {
  if (has_type(operation, {"Identity"})) operation = TF_OperationInput({operation, 0}).oper;
  if (has_type(operation, {"_Arg"})) return TF_OperationOutputType({operation, 0}) == TF_RESOURCE;
  return is_variable(operation) || has_type(operation, {"Const", "ReadVariableOp"});
}

class DotWriter {
 public:
  explicit DotWriter(const CallableModel& model)
      : model_(model), bodies_(with_functions(model.file.graph, model.needed(model.entry.feeds()))) {}

  std::string write() {
    text_ =
        "digraph model {\n  compound=true\n  node [shape=box, style=rounded, fontname=Helvetica, fontsize=10]\n"
        "  edge [fontname=Helvetica, fontsize=9]\n";
    for (const Port& input : model_.entry.inputs) inputs_[{input.output.oper, input.output.index}] = add_port(input);
    for (const Body& body : bodies_) add_nodes(body);
    for (const Body& body : bodies_) {
      for (TF_Operation* operation : body.operations) add_edges(body, operation);
    }
    for (const Port& output : model_.entry.outputs) add_edge(source_of(output.output), add_port(output), "");
    return text_ + "}\n";
  }

 private:
  // Names are numbers, so that a model's text appears only in labels.
  std::string add_node(const std::string& attributes) {
    std::string id = "n" + std::to_string(node_count_++);
    text_ += "  " + id + " [" + attributes + "]\n";
    return id;
  }
  void add_edge(const std::string& from, const std::string& to, const std::string& attributes) {
    if (!from.empty()) text_ += "  " + from + " -> " + to + (attributes.empty() ? "" : " [" + attributes + "]") + "\n";
  }
  std::string add_port(const Port& port) {
    return add_node(label_of({port.name, port.type_text()}) + ", shape=ellipse, style=filled, fillcolor=lightblue");
  }

  bool is_output(TF_Operation* operation) const {
    for (const Port& output : model_.entry.outputs) {
      if (output.output.oper == operation) return true;
    }
    return false;
  }

  void add_nodes(const Body& body) {
    const bool is_function = &body != &bodies_[0];
    const std::string cluster = "cluster_" + std::to_string(&body - bodies_.data());
    if (is_function) text_ += "  subgraph " + cluster + " {\n  " + label_of({body.function}) + "\n";
    for (TF_Operation* operation : body.operations) {
      if ((holds_weights(operation) || has_type(operation, {"NoOp"})) && !is_output(operation)) continue;
      const bool is_supported = detail::checked(RN_OperationIsSupported, operation);
      const std::string id = add_node(label_of({TF_OperationOpType(operation), TF_OperationName(operation)}) +
                                      (is_supported ? "" : ", style=filled, fillcolor=salmon"));
      ids_[operation] = id;
      if (is_function) clusters_.try_emplace(body.function, cluster, id);
    }
    if (is_function) text_ += "  }\n";
  }

  // Empty if it is not drawn.
  std::string source_of(TF_Output output) const {
    if (const auto input = inputs_.find({output.oper, output.index}); input != inputs_.end()) return input->second;
    return ids_.contains(output.oper) ? ids_.at(output.oper) : "";
  }

  void add_edges(const Body& body, TF_Operation* operation) {
    if (!ids_.contains(operation)) return;
    const std::string& id = ids_.at(operation);
    for (const TF_Output input : data_inputs_of(operation)) {
      const std::optional<Shape> shape = shape_in(body.graph.get(), input);
      add_edge(source_of(input), id, shape ? label_of({shape_text(*shape)}) : "");
    }
    for (TF_Operation* control : control_inputs_of(operation)) add_edge(source_of({control, 0}), id, "style=dotted");
    for (int index = 0; const char* function = RN_OperationFunctionName(operation, index); ++index) {
      if (!clusters_.contains(function)) continue;
      const auto& [cluster, first_node] = clusters_.at(function);
      add_edge(id, first_node, "style=dashed, lhead=" + cluster);
    }
  }

  const CallableModel& model_;
  const std::vector<Body> bodies_;
  std::string text_;
  int node_count_ = 0;
  std::map<std::pair<TF_Operation*, int>, std::string> inputs_;
  std::map<TF_Operation*, std::string> ids_;
  std::map<std::string, std::pair<std::string, std::string>> clusters_;  // by function: its name and its first node
};

}  // namespace

std::string dot_graph(const CallableModel& model) { return DotWriter(model).write(); }

}  // namespace runnel::cli
