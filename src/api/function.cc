// Making functions, and keeping them in a graph.
#include "api/function.h"

#include "api/attr_values.h"
#include "api/buffer.h"
#include "api/graph.h"
#include "formats/graph_format.h"

using namespace runnel;
using namespace runnel::api;

namespace {

constexpr int kAllOperations = -1;

std::vector<const Node*> nodes_other_than(const Graph& graph, std::span<const Output> arguments) {
  std::vector<bool> is_argument(graph.node_count());
  for (const Output& argument : arguments) {
    require(argument.node->output_count() == 1,
            "with num_opers at -1, each input's operation must have one output, but '", argument.node->name, "' has ",
            argument.node->output_count());
    is_argument[argument.node->id] = true;
  }
  std::vector<const Node*> nodes;
  for (int id = 0; id < graph.node_count(); ++id) {
    if (!is_argument[id]) nodes.push_back(graph.node(id));
  }
  return nodes;
}

std::vector<const Node*> constant_nodes(const std::vector<Node*>& nodes) { return {nodes.begin(), nodes.end()}; }

// FNV-1a, so that a name is the same in every process.
uint64_t fingerprint(std::string_view bytes) {
  uint64_t hash = 0xcbf29ce484222325U;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3U;
  return hash;
}

}  // namespace

TF_Function* TF_GraphToFunction(const TF_Graph* fn_body, const char* fn_name, unsigned char append_hash_to_fn_name,
                                int num_opers, const TF_Operation* const* opers, int ninputs, const TF_Output* inputs,
                                int noutputs, const TF_Output* outputs, const char* const* output_names,
                                const TF_FunctionOptions* opts, const char* description, TF_Status* status) {
  return TF_GraphToFunctionWithControlOutputs(fn_body, fn_name, append_hash_to_fn_name, num_opers, opers, ninputs,
                                              inputs, noutputs, outputs, output_names, 0, nullptr, nullptr, opts,
                                              description, status);
}

TF_Function* TF_GraphToFunctionWithControlOutputs(
    const TF_Graph* fn_body, const char* fn_name, unsigned char append_hash_to_fn_name, int num_opers,
    const TF_Operation* const* opers, int ninputs, const TF_Output* inputs, int noutputs, const TF_Output* outputs,
    const char* const* output_names, int ncontrol_outputs, const TF_Operation* const* control_outputs,
    const char* const* control_output_names, const TF_FunctionOptions* /*opts*/, const char* description,
    TF_Status* status) {
  return guarded(status, [&] {
    const LockedGraph locked(fn_body);
    FunctionOutline outline;
    outline.name = text_of(fn_name, "the function's name");
    outline.arguments = locked.outputs(inputs, ninputs, "the inputs");
    outline.results = locked.outputs(outputs, noutputs, "the outputs");
    outline.nodes = num_opers == kAllOperations ? nodes_other_than(*locked, outline.arguments)
                                                : constant_nodes(locked.nodes(opers, num_opers, "the operations"));
    outline.control_results = constant_nodes(locked.nodes(control_outputs, ncontrol_outputs, "the control outputs"));
    if (output_names) outline.result_names = texts_of(output_names, noutputs, "the outputs' names");
    if (control_output_names) {
      outline.control_result_names = texts_of(control_output_names, ncontrol_outputs, "the control outputs' names");
    }
    FunctionDef def = graph_to_function(outline);
    if (description) def.signature.description = description;
    if (append_hash_to_fn_name) def.signature.name += cat("_", fingerprint(serialize_function_def(def)));
    return new TF_Function{std::move(def)};
  });
}

TF_Function* TF_FunctionImportFunctionDef(const void* proto, size_t proto_len, TF_Status* status) {
  return guarded(status,
                 [&] { return new TF_Function{parse_function_def(bytes_of(proto, proto_len, "the FunctionDef"))}; });
}

void TF_DeleteFunction(TF_Function* func) { delete func; }

const char* TF_FunctionName(TF_Function* func) { return func ? func->def.signature.name.c_str() : nullptr; }

void TF_FunctionToFunctionDef(TF_Function* func, TF_Buffer* output_func_def, TF_Status* status) {
  guarded(status, [&] { fill_buffer(output_func_def, serialize_function_def(deref(func, "the function").def)); });
}

void TF_FunctionSetAttrValueProto(TF_Function* func, const char* attr_name, const void* proto, size_t proto_len,
                                  TF_Status* status) {
  guarded(status, [&] {
    deref(func, "the function")
        .def.attrs.set(text_of(attr_name, "the attribute's name"), encoded_attr(proto, proto_len));
  });
}

void TF_FunctionGetAttrValueProto(TF_Function* func, const char* attr_name, TF_Buffer* output_attr_value,
                                  TF_Status* status) {
  guarded(status, [&] {
    const FunctionDef& def = deref(func, "the function").def;
    const AttrValue* value = def.attrs.find(text_of(attr_name, "the attribute's name"));
    require(value != nullptr, "the function '", def.signature.name, "' has no attribute named '", attr_name, "'");
    fill_buffer(output_attr_value, serialize_attr_value(*value));
  });
}

void TF_GraphCopyFunction(TF_Graph* g, const TF_Function* func, const TF_Function* grad, TF_Status* status) {
  guarded(status, [&] {
    const LockedGraph locked(g);
    FunctionLibrary& library = locked->library();
    if (!grad) return library.add(snapshot(func));
    LibraryTransaction transaction(library);
    library.add(snapshot(func));
    library.add(snapshot(grad));
    library.set_gradient(func->def.signature.name, grad->def.signature.name);
    transaction.commit();
  });
}

int TF_GraphNumFunctions(TF_Graph* g) {
  return guarded(nullptr, [&] { return static_cast<int>(LockedGraph(g)->library().functions().size()); });
}

int TF_GraphGetFunctions(TF_Graph* g, TF_Function** funcs, int max_func, TF_Status* status) {
  return guarded(status, [&] {
    const std::span<TF_Function*> results = array_of(funcs, max_func, "the array for the functions");
    const auto functions = LockedGraph(g)->library().functions();
    std::vector<std::unique_ptr<TF_Function>> copies;
    for (size_t i = 0; i < functions.size() && i < results.size(); ++i) {
      copies.push_back(std::make_unique<TF_Function>(TF_Function{functions[i]->def()}));
    }
    for (size_t i = 0; i < copies.size(); ++i) results[i] = copies[i].release();
    return static_cast<int>(copies.size());
  });
}
