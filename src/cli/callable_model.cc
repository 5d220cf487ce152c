#include "callable_model.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "element_type.h"
#include "usage_error.h"

namespace runnel::cli {
namespace {

bool has_type(TF_Operation* operation, std::string_view type) { return TF_OperationOpType(operation) == type; }

bool is_placeholder(TF_Operation* operation) {
  return has_type(operation, "Placeholder") || has_type(operation, "PlaceholderV2");
}

Port port_in_graph(const Graph& graph, TF_Output output, std::string name) {
  constexpr int kReferenceOffset = 100;  // an old-style variable is fed and fetched as its value
  Port port{std::move(name), output, static_cast<TF_DataType>(TF_OperationOutputType(output) % kReferenceOffset), {}};
  const Status status;
  if (const int rank = TF_GraphGetTensorNumDims(graph.get(), output, status.get()); rank >= 0) {
    TF_GraphGetTensorShape(graph.get(), output, port.shape.emplace(rank).data(), rank, status.get());
  }
  status.check();
  return port;
}

Port named_port(const Graph& graph, const std::string& name, const char* role, const std::vector<Port>& usual) {
  try {
    return port_in_graph(graph, graph.output(name), name);
  } catch (const Error& error) {
    throw UsageError(error.what() + std::string("; its ") + role + " are:" + list_ports(usual));
  }
}

const Port& find_port(const std::vector<Port>& ports, const std::string& name, const std::string& role) {
  const auto found = std::ranges::find(ports, name, &Port::name);
  if (found != ports.end()) return *found;
  throw UsageError("the signature has no " + role + " '" + name + "'; it has:" + list_ports(ports));
}

std::vector<Port> signature_ports(std::span<const RN_TensorInfo> tensors) {
  std::vector<Port> ports;
  for (const RN_TensorInfo& tensor : tensors) {
    if (!tensor.output.oper) {
      throw std::runtime_error("the signature's '" + std::string(tensor.key) + "' is not a dense tensor of the graph");
    }
    Port& port = ports.emplace_back(Port{tensor.key, tensor.output, tensor.dtype, {}});
    if (tensor.num_dims >= 0) port.shape.emplace(tensor.dims, tensor.dims + tensor.num_dims);
  }
  return ports;
}

const RN_Signature& choose_signature(const Model& model, const std::string& name) {
  if (name.empty() && model.signatures().size() == 1) return model.signatures()[0];
  try {
    return name.empty() ? model.signature() : model.signature(name);
  } catch (const Error& error) {
    if (model.signatures().empty()) throw;
    throw UsageError(error.what() + std::string(". Choose one with --signature"));
  }
}

CallableModel load_saved_model(const std::string& directory, const ModelOptions& options) {
  const Model saved(directory, options.tags.empty() ? std::vector<std::string>{"serve"} : options.tags,
                    options.threads);
  const RN_Signature& signature = choose_signature(saved, options.signature);
  CallableModel model{saved.graph(), saved.session(), true, signature_ports(inputs_of(signature)),
                      signature_ports(outputs_of(signature))};
  std::vector<Port> chosen;
  for (const std::string& name : options.outputs) chosen.push_back(find_port(model.outputs, name, "output"));
  if (!chosen.empty()) model.outputs = chosen;
  return model;
}

bool is_unread_result(TF_Operation* operation) {
  const int count = TF_OperationNumOutputs(operation);
  if (count == 0 || TF_OperationNumInputs(operation) == 0 || TF_OperationNumControlOutputs(operation) > 0) return false;
  for (int index = 0; index < count; ++index) {
    if (TF_OperationOutputNumConsumers({operation, index}) > 0) return false;
  }
  return find_element_type(TF_OperationOutputType({operation, 0})) != nullptr;
}

CallableModel load_graph_def(const ModelOptions& options) {
  if (!options.signature.empty() || !options.tags.empty()) throw UsageError("a GraphDef has no signatures or tags");
  const Graph graph;
  try {
    graph.import_file(options.path);
  } catch (const Error& error) {
    throw std::runtime_error("'" + options.path +
                             "' is neither a SavedModel directory nor a readable GraphDef: " + error.what());
  }
  CallableModel model{graph, Session(graph, options.threads), false, {}, {}};
  size_t position = 0;
  while (TF_Operation* operation = TF_GraphNextOperation(graph.get(), &position)) {
    const std::string name = TF_OperationName(operation);
    if (is_placeholder(operation)) model.inputs.push_back(port_in_graph(graph, {operation, 0}, name));
    if (!is_unread_result(operation)) continue;
    for (int index = 0; index < TF_OperationNumOutputs(operation); ++index) {
      model.outputs.push_back(
          port_in_graph(graph, {operation, index}, index == 0 ? name : name + ":" + std::to_string(index)));
    }
  }
  std::vector<Port> chosen;
  for (const std::string& name : options.outputs) chosen.push_back(named_port(graph, name, "outputs", model.outputs));
  if (!chosen.empty()) model.outputs = chosen;
  if (model.outputs.empty()) throw UsageError("the graph has no obvious outputs; name one with --output");
  return model;
}

}  // namespace

std::string Port::description() const {
  return name + ": " + type_name(dtype) + " " + (shape ? shape_text(*shape) : "of any shape");
}

std::string list_ports(const std::vector<Port>& ports) {
  std::string text;
  for (const Port& port : ports) text.append("\n  ").append(port.description());
  return ports.empty() ? " none" : text;
}

Port CallableModel::find_input(const std::string& name) const {
  return has_signature ? find_port(inputs, name, "input") : named_port(graph, name, "inputs", inputs);
}

std::vector<Port> CallableModel::unfed_inputs(const std::vector<Feed>& feeds) const {
  using Key = std::pair<TF_Operation*, int>;
  std::set<Key> fed;
  for (const Feed& feed : feeds) fed.emplace(feed.output.oper, feed.output.index);
  std::set<Key> cut = fed;
  for (const Port& input : inputs) {
    if (!has_type(input.output.oper, "PlaceholderWithDefault")) cut.emplace(input.output.oper, input.output.index);
  }

  std::set<Key> needed;
  std::vector<TF_Output> stack;
  for (const Port& output : outputs) stack.push_back(output.output);
  while (!stack.empty()) {
    const auto [operation, index] = stack.back();
    stack.pop_back();
    if (!needed.emplace(operation, index).second || cut.contains({operation, index})) continue;
    for (int i = 0; i < TF_OperationNumInputs(operation); ++i) stack.push_back(TF_OperationInput({operation, i}));
    std::vector<TF_Operation*> controls(TF_OperationNumControlInputs(operation));
    TF_OperationGetControlInputs(operation, controls.data(), static_cast<int>(controls.size()));
    for (TF_Operation* control : controls) stack.push_back({control, 0});
  }

  std::vector<Port> unfed;
  for (const Port& input : inputs) {
    const Key key{input.output.oper, input.output.index};
    if (needed.contains(key) && cut.contains(key) && fed.insert(key).second) unfed.push_back(input);
  }
  return unfed;
}

CallableModel load_model(const ModelOptions& options) {
  const std::filesystem::path path = options.path;
  if (!std::filesystem::exists(path)) throw std::runtime_error("there is no file or directory '" + options.path + "'");
  if (std::filesystem::is_directory(path)) return load_saved_model(options.path, options);
  if (path.stem() == "saved_model") return load_saved_model(path.has_parent_path() ? path.parent_path() : ".", options);
  return load_graph_def(options);
}

}  // namespace runnel::cli
