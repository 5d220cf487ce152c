#include "cli/commands/c_program.h"

#include <algorithm>

#include "cli/data/element_type.h"
#include "cli/support/text.h"

namespace runnel::cli {
namespace {

constexpr const char* kPreamble = R"(/* Calls a model once. Put your data where it says "Fill".
 *
 *   cc call.c $(pkg-config --cflags --libs tensorflow) -o call
 *   ./call [MODEL]
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
)";

constexpr const char* kCommonHelpers = R"(
static void check(const TF_Status* status) {
  if (TF_GetCode(status) == TF_OK) return;
  fprintf(stderr, "%s\n", TF_Message(status));
  exit(EXIT_FAILURE);
}

static TF_Operation* node(TF_Graph* graph, const char* name) {
  TF_Operation* found = TF_GraphOperationByName(graph, name);
  if (found) return found;
  fprintf(stderr, "the graph has no node named %s\n", name);
  exit(EXIT_FAILURE);
}
)";

constexpr const char* kInputHelper = R"(
/* Zeros, or empty strings. */
static TF_Tensor* new_tensor(TF_DataType dtype, int rank, const int64_t* dims) {
  size_t size = dtype == TF_STRING ? sizeof(TF_TString) : TF_DataTypeSize(dtype);
  for (int axis = 0; axis < rank; ++axis) size *= (size_t)dims[axis];
  TF_Tensor* tensor = TF_AllocateTensor(dtype, dims, rank, size);
  if (!tensor) {
    fputs("cannot allocate an input\n", stderr);
    exit(EXIT_FAILURE);
  }
  if (size > 0) memset(TF_TensorData(tensor), 0, size);
  return tensor;
}
)";

constexpr const char* kOutputHelper = R"(
static void print_tensor(const char* name, const TF_Tensor* tensor) {
  const void* data = TF_TensorData(tensor);
  const TF_DataType dtype = TF_TensorType(tensor);
  const int64_t count = TF_TensorElementCount(tensor);
  printf("%s [", name);
  for (int axis = 0; axis < TF_NumDims(tensor); ++axis) printf(axis ? ",%lld" : "%lld", (long long)TF_Dim(tensor, axis));
  printf("]");
  for (int64_t i = 0; i < count && i < 8; ++i) {
    if (dtype == TF_FLOAT) printf(" %g", ((const float*)data)[i]);
    if (dtype == TF_DOUBLE) printf(" %g", ((const double*)data)[i]);
    if (dtype == TF_INT32) printf(" %d", (int)((const int32_t*)data)[i]);
    if (dtype == TF_INT64) printf(" %lld", (long long)((const int64_t*)data)[i]);
    if (dtype == TF_UINT8 || dtype == TF_BOOL) printf(" %d", ((const uint8_t*)data)[i]);
    if (dtype == TF_STRING) {
      const TF_TString* text = (const TF_TString*)data + i;
      printf(" \"%.*s\"", (int)TF_TString_GetSize(text), TF_TString_GetDataPointer(text));
    }
  }
  puts(count > 8 ? " ..." : "");
}
)";

constexpr const char* kOpenGraphDef = R"(  TF_Buffer* graph_def = RN_ReadGraphDef(path, status);
  check(status);
  TF_ImportGraphDefOptions* import_options = TF_NewImportGraphDefOptions();
  TF_GraphImportGraphDef(graph, graph_def, import_options, status);
  check(status);
  TF_DeleteImportGraphDefOptions(import_options);
  TF_DeleteBuffer(graph_def);
  TF_Session* session = TF_NewSession(graph, options, status);
  check(status);
)";

constexpr const char* kEnding = R"(  TF_DeleteSession(session, status);
  TF_DeleteSessionOptions(options);
  TF_DeleteGraph(graph);
  TF_DeleteStatus(status);
  return EXIT_SUCCESS;
}
)";

// A model's text enters the program only through this. Octal escapes end by themselves, and '?' could start a trigraph.
std::string literal(std::string_view text) {
  std::string source = "\"";
  for (const unsigned char c : text) {
    if (c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != '?') {
      source += static_cast<char>(c);
    } else {
      source += '\\';
      for (const int shift : {6, 3, 0}) source += static_cast<char>('0' + (c >> shift & 7));
    }
  }
  return source + '"';
}

// What is left of a name cannot end a comment.
std::string comment_text(std::string name) {
  std::ranges::replace_if(
      name, [](char c) { return c < ' ' || c > '~' || c == '*' || c == '?' || c == '\\'; }, '_');
  return name;
}

std::string type_constant(TF_DataType dtype) {
  if (dtype == TF_HALF) return "TF_HALF";
  if (dtype == TF_FLOAT) return "TF_FLOAT";
  if (dtype == TF_DOUBLE) return "TF_DOUBLE";
  const ElementType* type = find_element_type(dtype);
  if (!type) throw std::runtime_error("a program cannot make an input of the type " + type_name(dtype));
  std::string name = type->name;
  for (char& c : name) c = c >= 'a' ? static_cast<char>(c - 'a' + 'A') : c;
  return "TF_" + name;
}

std::string node_expression(const std::string& name) { return "node(graph, " + literal(name) + ")"; }

// C has no empty arrays, so an empty list becomes a null pointer.
std::string array_definition(const std::string& type, const char* name, const std::vector<std::string>& items) {
  if (items.empty()) return "  " + type + "* " + name + " = NULL;\n";
  return "  " + type + " " + name + "[] = {\n      " + join(items, ",\n      ") + ",\n  };\n";
}

std::string ports_definition(const char* name, const std::vector<Port>& ports) {
  std::vector<std::string> items;
  for (const Port& port : ports) {
    items.push_back("{" + node_expression(TF_OperationName(port.output.oper)) + ", " +
                    std::to_string(port.output.index) + "}");
  }
  return array_definition("const TF_Output", name, items);
}

std::string opening(const CallableModel& model) {
  std::string source =
      "\nint main(int argc, char** argv) {\n  const char* path = argc > 1 ? argv[1] : " + literal(model.file.path) +
      ";\n  TF_Status* status = TF_NewStatus();\n  TF_Graph* graph = TF_NewGraph();\n"
      "  TF_SessionOptions* options = TF_NewSessionOptions();\n";
  if (model.file.is_saved_model) {
    std::vector<std::string> tags;
    for (const std::string& tag : model.file.tags) tags.push_back(literal(tag));
    source += array_definition("const char*", "tags", tags) +
              "  TF_Session* session = TF_LoadSessionFromSavedModel(options, NULL, path, tags, " +
              std::to_string(tags.size()) + ", graph, NULL, status);\n  check(status);\n";
  } else {
    source += kOpenGraphDef;
  }
  for (const std::string& name : model.initializers) {
    source += "  TF_SessionRun(session, NULL, NULL, NULL, 0, NULL, NULL, 0, (const TF_Operation*[]){" +
              node_expression(name) + "}, 1, NULL, status);\n  check(status);\n";
  }
  return source;
}

std::string input_expression(const Port& input) {
  std::vector<std::string> sizes;
  for (const int64_t size : input.shape.value_or(Shape())) sizes.push_back(std::to_string(size < 0 ? 1 : size));
  return "/* " + comment_text(input.name) + " : " + input.type_text() + " */\n      new_tensor(" +
         type_constant(input.dtype) + ", " + std::to_string(sizes.size()) + ", " +
         (sizes.empty() ? "NULL" : "(const int64_t[]){" + join(sizes) + "}") + ")";
}

std::string call(const CallableModel& model, const std::vector<Port>& inputs) {
  const std::vector<Port>& outputs = model.entry.outputs;
  const std::string input_count = std::to_string(inputs.size());
  const std::string output_count = std::to_string(outputs.size());
  std::vector<std::string> values;
  for (const Port& input : inputs) values.push_back(input_expression(input));
  std::vector<std::string> targets;
  for (const std::string& name : model.targets) targets.push_back(node_expression(name));

  std::string source =
      "\n" + ports_definition("feeds", inputs) + ports_definition("fetches", outputs) +
      array_definition("const TF_Operation*", "targets", targets) + array_definition("TF_Tensor*", "inputs", values) +
      "  /* Fill each input through TF_TensorData. Where the model has '?', any size will do. */\n\n" +
      (outputs.empty() ? "  TF_Tensor** outputs = NULL;\n" : "  TF_Tensor* outputs[" + output_count + "];\n") +
      "  TF_SessionRun(session, NULL, feeds, inputs, " + input_count + ", fetches, outputs, " + output_count +
      ", targets, " + std::to_string(targets.size()) + ", NULL, status);\n  check(status);\n";
  for (size_t i = 0; i < outputs.size(); ++i) {
    source += "  print_tensor(" + literal(outputs[i].name) + ", outputs[" + std::to_string(i) + "]);\n";
  }
  return source + "\n  for (int i = 0; i < " + input_count +
         "; ++i) TF_DeleteTensor(inputs[i]);\n  for (int i = 0; i < " + output_count +
         "; ++i) TF_DeleteTensor(outputs[i]);\n";
}

}  // namespace

std::string c_program(const CallableModel& model) {
  const std::vector<Port> inputs = model.unfed_inputs({});
  // A SavedModel's program needs nothing of Runnel's own.
  const std::string include =
      model.file.is_saved_model ? "#include <tensorflow/c/c_api.h>\n" : "#include <runnel/runnel.h>\n";
  return kPreamble + include + kCommonHelpers + (inputs.empty() ? "" : kInputHelper) +
         (model.entry.outputs.empty() ? "" : kOutputHelper) + opening(model) + call(model, inputs) + kEnding;
}

}  // namespace runnel::cli
