#include "planner/saved_model_writer.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "formats/saved_model_directory.h"
#include "graph/graph.h"
#include "graph/graph_def.h"
#include "planner/engine_state.h"
#include "runtime/device.h"
#include "runtime/lookup_table.h"
#include "runtime/resource_name.h"
#include "runtime/resources.h"
#include "runtime/variable.h"

namespace runnel {
namespace {

constexpr std::string_view kSaverScope = "runnel_save";

// Collects a session's state, and adds the nodes that save and restore it to a GraphDef.
class SaverBuilder {
 public:
  SaverBuilder(GraphDef& graph, std::string scope) : graph_(graph), scope_(std::move(scope)) {}

  void add_variable(const Node& node, Tensor value) {
    const DType dtype = value.dtype();
    const bool is_resource = node.op == "VarHandleOp";
    const std::string read =
        add_node(is_resource ? "ReadVariableOp" : "Identity", {node.name}, {{is_resource ? "dtype" : "T", dtype}});
    const std::string restored = add_tensor(node.name, std::move(value), read);
    const Attrs attrs =
        is_resource ? Attrs{{"dtype", dtype}} : Attrs{{"T", dtype}, {"use_locking", true}, {"validate_shape", false}};
    const std::string assign = add_node(is_resource ? "AssignVariableOp" : "Assign", {node.name, restored}, attrs);
    restorers_.push_back('^' + assign);
    variables_.push_back({node.name + ":0", assign, read + ":0", is_resource});
  }

  void add_table(const Node& node, LookupTable::Contents contents) {
    const DType keys = contents.keys.dtype();
    const DType values = contents.values.dtype();
    const char* version = node.op.ends_with("V2") ? "V2" : "";
    const std::string read =
        add_node(cat("LookupTableExport", version), {node.name}, {{"Tkeys", keys}, {"Tvalues", values}});
    std::vector<std::string> inputs = {node.name};
    inputs.push_back(add_tensor(node.name + ":keys", std::move(contents.keys), read));
    inputs.push_back(add_tensor(node.name + ":values", std::move(contents.values), read + ":1"));
    restorers_.push_back('^' + add_node(cat("LookupTableImport", version), inputs, {{"Tin", keys}, {"Tout", values}}));
  }

  // Nothing if there is no state.
  std::optional<Saver> finish() {
    if (tensors_.empty()) return std::nullopt;
    Tensor names(DType::kString, {std::ssize(tensors_)});
    std::vector<DType> dtypes;
    for (const SavedTensor& tensor : tensors_) {
      names.data<TString>()[dtypes.size()] = tensor.name;
      dtypes.push_back(tensor.value.dtype());
    }
    const std::string filename = add_strings("filename", Tensor::from_string("model"));
    std::vector<std::string> inputs = {filename, add_strings("tensor_names", names),
                                       add_strings("shape_and_slices", Tensor(DType::kString, names.shape()))};
    add_named("restore", "RestoreV2", inputs, {{"dtypes", dtypes}});
    inputs.insert(inputs.end(), readers_.begin(), readers_.end());
    const std::string save = add_named("save", "SaveV2", inputs, {{"dtypes", dtypes}});
    const std::string saved = add_named("saved_filename", "Identity", {filename, '^' + save}, {{"T", DType::kString}});
    return Saver{filename + ":0", saved + ":0", add_named("restore_all", "NoOp", restorers_, {})};
  }

  const std::vector<VariableDef>& variables() const { return variables_; }
  const std::vector<SavedTensor>& tensors() const { return tensors_; }

 private:
  std::string add_named(std::string_view name, std::string op, std::vector<std::string> inputs, Attrs attrs) {
    graph_.nodes.push_back(
        {.name = cat(scope_, '/', name), .op = std::move(op), .inputs = std::move(inputs), .attrs = std::move(attrs)});
    return graph_.nodes.back().name;
  }

  std::string add_node(const std::string& op, std::vector<std::string> inputs, Attrs attrs) {
    return add_named(cat(op, '_', restorers_.size()), op, std::move(inputs), std::move(attrs));
  }

  std::string add_strings(std::string_view name, const Tensor& value) {
    return add_named(name, "Const", {}, {{"dtype", DType::kString}, {"value", value}});
  }

  // Returns the output that will hold the restored value.
  std::string add_tensor(std::string key, Tensor value, std::string reader) {
    tensors_.push_back({std::move(key), std::move(value), std::nullopt});
    readers_.push_back(std::move(reader));
    return cat(scope_, "/restore:", tensors_.size() - 1);
  }

  GraphDef& graph_;
  std::string scope_;
  std::vector<SavedTensor> tensors_;
  std::vector<std::string> readers_;    // one output for each tensor
  std::vector<std::string> restorers_;  // control inputs
  std::vector<VariableDef> variables_;
};

// Removes the saver of an earlier save, so that loading and saving again gives the same graph. Returns a free scope.
std::string make_room_for_saver(const Graph& graph, const ModelInfo& info, GraphDef& def) {
  std::string scope(kSaverScope);
  const auto in_scope = [prefix = scope + '/'](const std::string& name) { return name.starts_with(prefix); };
  bool is_removable = graph.find(scope + "/restore_all") != nullptr && !in_scope(info.init_op);
  for (int id = 0; id < graph.node_count() && is_removable; ++id) {
    const Node& node = *graph.node(id);
    is_removable = !in_scope(node.name) || std::ranges::all_of(node.consumers, in_scope, &Node::name);
  }
  if (is_removable) {
    std::erase_if(def.nodes, [&](const NodeDef& node) { return in_scope(node.name); });
  } else {
    while (graph.is_name_taken(scope)) scope += '_';
  }
  return scope;
}

// The initialiser puts an asset's path in such a variable on every load, and the path is no part of the model.
bool holds_asset_path(const Tensor& value, const std::vector<Asset>& assets) {
  return value.dtype() == DType::kString && value.size() == 1 &&
         std::ranges::count(assets, value.to_string(), &Asset::path) > 0;
}

void collect_state(Session& session, const ModelInfo& info, SaverBuilder& saver) {
  std::set<ObjectRef> seen;  // several nodes may name one resource
  for (int id = 0; id < session.graph().node_count(); ++id) {
    const Node& node = *session.graph().node(id);
    if (!node.entry || !node.attrs.has("shared_name") || !node.attrs.has("container") || node.input_count() > 0)
      continue;
    const ObjectRef resource =
        session.engine().resources().find(node.attrs.get_string("container"), resource_name(node.attrs, node.name));
    if (!seen.insert(resource).second) continue;
    if (const auto* variable = dynamic_cast<const Variable*>(resource.get()); variable && variable->is_initialized()) {
      Tensor value = variable->read();
      if (value.device()) value = copy_to(value, nullptr);
      if (!holds_asset_path(value, info.assets)) saver.add_variable(node, std::move(value));
    } else if (const auto* table = dynamic_cast<const LookupTable*>(resource.get());
               table && table->spec().is_mutable) {
      saver.add_table(node, table->contents());
    }
  }
}

template <class Item>
void sort_by_unique_name(std::vector<Item>& items, std::string Item::*name) {
  std::ranges::sort(items, {}, name);
  const auto repeated = std::ranges::adjacent_find(items, {}, name);
  if (repeated != items.end()) fail(Code::kInvalidArgument, "the name '", *repeated.*name, "' is given twice");
}

void complete_tensors(const Graph& graph, std::vector<SignatureTensor>& tensors) {
  sort_by_unique_name(tensors, &SignatureTensor::key);
  for (SignatureTensor& tensor : tensors) {
    const bool is_composite = tensor.tensor.empty() && !tensor.other_fields.empty();
    if (is_composite) continue;
    const Output output = graph.find_output(tensor.tensor);
    tensor.tensor = cat(output);
    if (tensor.dtype == DType::kInvalid) tensor.dtype = output.dtype();
    if (!tensor.shape.has_rank()) tensor.shape = graph.info(output).shape;
  }
}

void complete_info(const Graph& graph, ModelInfo& info) {
  if (info.tags.empty()) info.tags = {"serve"};
  if (!info.init_op.empty() && !graph.find(TensorName::parse(info.init_op).node)) {
    fail(Code::kNotFound, "the graph has no initialiser '", info.init_op, "'");
  }
  sort_by_unique_name(info.signatures, &Signature::name);
  for (Signature& signature : info.signatures) {
    try {
      if (signature.method.empty()) signature.method = "tensorflow/serving/predict";
      complete_tensors(graph, signature.inputs);
      complete_tensors(graph, signature.outputs);
    } catch (const Error&) {
      rethrow_with_context(cat("signature '", signature.name, "'"));
    }
  }
}

}  // namespace

void save_saved_model(Session& session, const std::string& directory, ModelInfo info) {
  try {
    const Graph& graph = session.graph();
    std::unique_lock lock(graph.mutex());
    complete_info(graph, info);
    GraphDef def = export_graph(graph);
    SaverBuilder saver(def, make_room_for_saver(graph, info, def));
    collect_state(session, info, saver);
    lock.unlock();
    info.saver = saver.finish();
    write_saved_model(directory, serialize_saved_model(info, def, saver.variables()), info.assets, saver.tensors(),
                      session.engine().state().files);
  } catch (const Error&) {
    rethrow_with_context(cat("cannot save a model in '", directory, "'"));
  }
}

}  // namespace runnel
