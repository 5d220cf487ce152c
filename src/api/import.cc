// Importing a GraphDef: options and results.
#include "api/buffer.h"
#include "api/graph.h"
#include "formats/graph_format.h"
#include "graph/graph_def.h"

using namespace runnel;
using namespace runnel::api;

struct TF_ImportGraphDefOptions {
  ImportOptions value;
  DeferredError error;
};

struct TF_ImportGraphDefResults {
  explicit TF_ImportGraphDefResults(ImportResults results) : missing(std::move(results.missing_unused_mappings)) {
    for (const Output& output : results.outputs) outputs.push_back(wrap(output));
    for (Node* node : results.nodes) operations.push_back(wrap(node));
    for (const TensorName& name : missing) {
      missing_names.push_back(name.node.c_str());
      missing_indices.push_back(name.index);
    }
  }

  std::vector<TF_Output> outputs;
  std::vector<TF_Operation*> operations;
  std::vector<TensorName> missing;
  std::vector<const char*> missing_names;
  std::vector<int> missing_indices;
};

namespace {

template <class Editor>
void edit(TF_ImportGraphDefOptions* options, const Editor& editor) {
  if (options) options->error.capture([&] { editor(options->value); });
}

TensorName tensor_name(const char* node, int index) { return {std::string(text_of(node, "a node's name")), index}; }

// The import stays only if `finish`, which takes its results, succeeds too.
template <class Finish>
auto import_def(TF_Graph* graph, GraphDef def, const TF_ImportGraphDefOptions* options, const Finish& finish) {
  deref(options, "the import options").error.raise();
  const LockedGraph locked(graph);
  GraphTransaction transaction(*locked);
  auto result = finish(import_graph(*locked, std::move(def), options->value));
  transaction.commit();
  return result;
}

ImportResults import_def(TF_Graph* graph, GraphDef def, const TF_ImportGraphDefOptions* options) {
  return import_def(graph, std::move(def), options, [](ImportResults results) { return results; });
}

GraphDef parse(const TF_Buffer* graph_def) { return parse_graph_def(bytes_of(graph_def, "the GraphDef")); }

template <class T>
void expose(std::vector<T>* items, int* count, T** first) {
  if (count) *count = items ? static_cast<int>(items->size()) : 0;
  if (first) *first = items ? items->data() : nullptr;
}

}  // namespace

TF_ImportGraphDefOptions* TF_NewImportGraphDefOptions() { return new (std::nothrow) TF_ImportGraphDefOptions; }

void TF_DeleteImportGraphDefOptions(TF_ImportGraphDefOptions* opts) { delete opts; }

void TF_ImportGraphDefOptionsSetPrefix(TF_ImportGraphDefOptions* opts, const char* prefix) {
  edit(opts, [&](ImportOptions& options) { options.prefix = text_of(prefix, "the prefix"); });
}

void TF_ImportGraphDefOptionsSetDefaultDevice(TF_ImportGraphDefOptions* opts, const char* device) {
  edit(opts, [&](ImportOptions& options) { options.default_device = text_of(device, "the default device"); });
}

void TF_ImportGraphDefOptionsSetUniquifyNames(TF_ImportGraphDefOptions* opts, unsigned char uniquify_names) {
  if (opts) opts->value.uniquify_names = uniquify_names;
}

void TF_ImportGraphDefOptionsSetUniquifyPrefix(TF_ImportGraphDefOptions* opts, unsigned char uniquify_prefix) {
  if (opts) opts->value.uniquify_prefix = uniquify_prefix;
}

void TF_ImportGraphDefOptionsAddInputMapping(TF_ImportGraphDefOptions* opts, const char* src_name, int src_index,
                                             TF_Output dst) {
  edit(opts, [&](ImportOptions& options) { options.input_map[tensor_name(src_name, src_index)] = output_of(dst); });
}

void TF_ImportGraphDefOptionsRemapControlDependency(TF_ImportGraphDefOptions* opts, const char* src_name,
                                                    TF_Operation* dst) {
  TF_ImportGraphDefOptionsAddInputMapping(opts, src_name, TensorName::kControlIndex, {dst, TensorName::kControlIndex});
}

void TF_ImportGraphDefOptionsAddControlDependency(TF_ImportGraphDefOptions* opts, TF_Operation* oper) {
  edit(opts, [&](ImportOptions& options) { options.control_dependencies.push_back(&node_of(oper)); });
}

void TF_ImportGraphDefOptionsAddReturnOutput(TF_ImportGraphDefOptions* opts, const char* oper_name, int index) {
  edit(opts, [&](ImportOptions& options) { options.return_outputs.push_back(tensor_name(oper_name, index)); });
}

void TF_ImportGraphDefOptionsAddReturnOperation(TF_ImportGraphDefOptions* opts, const char* oper_name) {
  edit(opts, [&](ImportOptions& options) { options.return_nodes.emplace_back(text_of(oper_name, "a node's name")); });
}

int TF_ImportGraphDefOptionsNumReturnOutputs(const TF_ImportGraphDefOptions* opts) {
  return opts ? static_cast<int>(opts->value.return_outputs.size()) : 0;
}

int TF_ImportGraphDefOptionsNumReturnOperations(const TF_ImportGraphDefOptions* opts) {
  return opts ? static_cast<int>(opts->value.return_nodes.size()) : 0;
}

void TF_ImportGraphDefResultsReturnOutputs(TF_ImportGraphDefResults* results, int* num_outputs, TF_Output** outputs) {
  expose(results ? &results->outputs : nullptr, num_outputs, outputs);
}

void TF_ImportGraphDefResultsReturnOperations(TF_ImportGraphDefResults* results, int* num_opers,
                                              TF_Operation*** opers) {
  expose(results ? &results->operations : nullptr, num_opers, opers);
}

void TF_ImportGraphDefResultsMissingUnusedInputMappings(TF_ImportGraphDefResults* results,
                                                        int* num_missing_unused_input_mappings, const char*** src_names,
                                                        int** src_indexes) {
  expose(results ? &results->missing_names : nullptr, num_missing_unused_input_mappings, src_names);
  expose(results ? &results->missing_indices : nullptr, num_missing_unused_input_mappings, src_indexes);
}

void TF_DeleteImportGraphDefResults(TF_ImportGraphDefResults* results) { delete results; }

void TF_GraphImportGraphDef(TF_Graph* graph, const TF_Buffer* graph_def, const TF_ImportGraphDefOptions* options,
                            TF_Status* status) {
  guarded(status, [&] { import_def(graph, parse(graph_def), options); });
}

void TF_GraphImportGraphDefWithReturnOutputs(TF_Graph* graph, const TF_Buffer* graph_def,
                                             const TF_ImportGraphDefOptions* options, TF_Output* return_outputs,
                                             int num_return_outputs, TF_Status* status) {
  guarded(status, [&] {
    const int wanted = TF_ImportGraphDefOptionsNumReturnOutputs(options);
    require(num_return_outputs == wanted, "the options ask for ", wanted, " outputs, not ", num_return_outputs);
    check_array(return_outputs, wanted, "the array for the outputs");
    const ImportResults results = import_def(graph, parse(graph_def), options);
    for (int i = 0; i < wanted; ++i) return_outputs[i] = wrap(results.outputs[i]);
  });
}

TF_ImportGraphDefResults* TF_GraphImportGraphDefWithResults(TF_Graph* graph, const TF_Buffer* graph_def,
                                                            const TF_ImportGraphDefOptions* options,
                                                            TF_Status* status) {
  return guarded(status, [&] {
    return import_def(graph, parse(graph_def), options,
                      [](ImportResults results) { return new TF_ImportGraphDefResults(std::move(results)); });
  });
}

TF_ImportGraphDefResults* TF_GraphImportGraphDefWithResultsNoSerialization(TF_Graph* graph, const TF_Buffer* graph_def,
                                                                           const TF_ImportGraphDefOptions* options,
                                                                           TF_Status* status) {
  return TF_GraphImportGraphDefWithResults(graph, graph_def, options, status);
}
