#include "cli/model/callable_model.h"

#include <algorithm>

#include "cli/support/text.h"
#include "cli/support/usage_error.h"

namespace runnel::cli {
namespace {

// A SavedModel without signatures is called like a GraphDef, by its nodes' names.
EntryPoint choose_entry_point(const ModelFile& file, const std::string& name) {
  const std::vector<EntryPoint>& entries = file.entry_points;
  if (name.empty() && entries.size() <= 1) return entries.empty() ? EntryPoint() : entries[0];
  const std::string wanted = name.empty() ? "serving_default" : name;
  std::vector<std::string> others;
  for (const EntryPoint& entry : entries) {
    if (entry.name == wanted) return entry;
    others.push_back("'" + entry.name + "'");
  }
  throw UsageError("the model has no signature named '" + wanted + "'; it has " +
                   (others.empty() ? "none" : join(others) + ". Choose one with --signature"));
}

Port find_port(const CallableModel& model, const std::vector<Port>& ports, const std::string& name, const char* role) {
  // A signature's tensors also answer to their names in the graph, which is how C programs know them.
  const auto is_in_graph = [&](const Port& port) {
    return port.output.oper && (tensor_name(port.output) == name || tensor_name(port.output) == name + ":0");
  };
  if (const auto found = std::ranges::find(ports, name, &Port::name); found != ports.end()) return *found;
  if (const auto found = std::ranges::find_if(ports, is_in_graph); found != ports.end()) return *found;
  try {
    if (model.entry.name.empty()) return model.file.port(name);
  } catch (const Error& error) {
    if (error.code() != TF_NOT_FOUND) throw UsageError(error.what());
  }
  throw UsageError(std::string("there is no ") + role + " '" + name + "'" + model.synopsis());
}

void require_dense(const std::vector<Port>& ports) {
  for (const Port& port : ports) {
    if (port.output.oper) continue;
    throw std::runtime_error("the signature's '" + port.name + "' is not a dense tensor of the graph");
  }
}

void require_nodes(const ModelFile& file, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (TF_GraphOperationByName(file.graph.get(), name.c_str())) continue;
    throw UsageError("the graph has no node named '" + name + "'");
  }
}

}  // namespace

Port CallableModel::find_input(const std::string& name) const { return find_port(*this, entry.inputs, name, "input"); }

Operations CallableModel::needed(const OutputSet& fed) const {
  std::vector<TF_Output> roots;
  for (const Port& output : entry.outputs) roots.push_back(output.output);
  for (const std::string& name : targets) roots.push_back({file.graph.operation(name).get(), -1});
  return needed_operations(file.graph.get(), std::move(roots), fed);
}

std::vector<Port> CallableModel::unfed_inputs(const OutputSet& fed) const {
  const auto has_default = [](const Port& input) { return has_type(input.output.oper, {"PlaceholderWithDefault"}); };
  OutputSet cut = fed;
  for (const Port& input : entry.inputs) {
    if (!has_default(input)) cut.emplace(input.output.oper, input.output.index);
  }
  OutputSet read;
  for (const Port& output : entry.outputs) read.emplace(output.output.oper, output.output.index);
  for (TF_Operation* operation : needed(cut)) {
    for (const TF_Output input : data_inputs_of(operation)) read.emplace(input.oper, input.index);
    for (TF_Operation* control : control_inputs_of(operation)) read.emplace(control, 0);
  }
  std::vector<Port> unfed;
  for (const Port& input : entry.inputs) {
    const std::pair key(input.output.oper, input.output.index);
    if (!has_default(input) && !fed.contains(key) && read.erase(key) > 0) unfed.push_back(input);
  }
  return unfed;
}

std::string CallableModel::synopsis() const {
  std::string ports = entry.ports_text(false);
  if (ports.empty()) return "";
  ports.pop_back();
  return (entry.name.empty() ? "\nThe graph has:\n" : "\nThe signature '" + entry.name + "' has:\n") + ports;
}

std::string CallableModel::advice_on(TF_Code code) const {
  if (code == TF_PERMISSION_DENIED) return "\nIf you trust the model with your files, add --allow-files.";
  if (code == TF_FAILED_PRECONDITION && !file.is_saved_model && initializers.empty()) {
    const std::vector<std::string> nodes = file.likely_targets();
    return "\nName the node that initialises the graph's variables with --init" +
           (nodes.empty() ? "." : "; it may be among " + excerpts(nodes) + ".");
  }
  if (code == TF_NOT_FOUND || code == TF_UNIMPLEMENTED) return "\n'runnel inspect' lists any ops that Runnel lacks.";
  return code == TF_INVALID_ARGUMENT ? synopsis() : "";
}

std::string CallableModel::title() const {
  return printable(file.path + (entry.name.empty() ? "" : ", signature " + entry.name));
}

ModelFile read_model_file(const ModelOptions& options) {
  ModelFile file = read_model_file(options.path, options.tags);
  if (!file.is_saved_model && !(options.signature.empty() && options.tags.empty())) {
    throw UsageError("a GraphDef has no signatures or tags");
  }
  return file;
}

CallableModel choose_call(ModelFile file, const ModelOptions& options) {
  EntryPoint entry = choose_entry_point(file, options.signature);
  CallableModel model{std::move(file), std::move(entry), options.initializers, options.targets};
  require_nodes(model.file, model.initializers);
  require_nodes(model.file, model.targets);
  std::vector<Port> chosen;
  for (const std::string& name : options.outputs)
    chosen.push_back(find_port(model, model.entry.outputs, name, "output"));
  // What else a graph happens to leave unread is not meant when a target is named.
  if (!chosen.empty() || (model.entry.name.empty() && !options.targets.empty())) model.entry.outputs = chosen;
  if (model.entry.outputs.empty() && options.targets.empty()) {
    throw UsageError("the graph has no obvious outputs; name one with --output, or a node to run with --target");
  }
  require_dense(model.entry.inputs);
  require_dense(model.entry.outputs);
  return model;
}

OutputSet fed_outputs(const std::vector<Feed>& feeds) {
  OutputSet outputs;
  for (const Feed& feed : feeds) outputs.emplace(feed.output.oper, feed.output.index);
  return outputs;
}

}  // namespace runnel::cli
