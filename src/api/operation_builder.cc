// Describing an operation and adding it to a graph.
#include <set>

#include "api/attr_values.h"
#include "api/graph.h"
#include "base/tensor.h"
#include "formats/graph_format.h"
#include "graph/signature.h"

using namespace runnel;
using namespace runnel::api;

struct TF_OperationDescription {
  struct Argument {
    std::vector<TF_Output> tensors;
    bool is_list = false;
  };

  std::shared_ptr<Graph> graph;
  NodeSpec spec;  // without its inputs
  std::vector<Argument> arguments;
  std::vector<const TF_Operation*> control_inputs;
  DeferredError error;
};

namespace {

constexpr std::string_view kColocationAttr = "_class";

template <class Body>
void amend(TF_OperationDescription* desc, const Body& body) {
  if (desc) desc->error.capture(body);
}

template <class Make>
void set_attr_now(TF_OperationDescription* desc, const char* name, const Make& make) {
  deref(desc, "the description").spec.attrs.set(text_of(name, "an attribute's name"), make());
}

template <class Make>
void set_attr(TF_OperationDescription* desc, const char* name, const Make& make) {
  amend(desc, [&] { set_attr_now(desc, name, make); });
}

template <class Make>
void set_attr(TF_OperationDescription* desc, const char* name, TF_Status* status, const Make& make) {
  guarded(status, [&] { set_attr_now(desc, name, make); });
}

void connect_inputs(const LockedGraph& graph, TF_OperationDescription& desc) {
  desc.error.raise();
  NodeSpec& spec = desc.spec;
  const OpDef* def = graph->find_def(spec.op);
  require(def != nullptr, "there is no op or function named '", spec.op, "'");
  require(desc.arguments.size() == def->inputs.size(), "the op takes ", def->inputs.size(), " inputs, but got ",
          desc.arguments.size());
  for (size_t i = 0; i < def->inputs.size(); ++i) {
    const ArgDef& declared = def->inputs[i];
    require(desc.arguments[i].is_list == declared.is_list(), "the input '", declared.name, "' must be added with ",
            declared.is_list() ? "TF_AddInputList" : "TF_AddInput");
    std::vector<DType> dtypes;
    for (const TF_Output& tensor : desc.arguments[i].tensors) {
      spec.inputs.push_back(graph.output(tensor));
      dtypes.push_back(spec.inputs.back().dtype());
    }
    infer_attrs(declared, dtypes, spec.attrs);
    const int length = argument_length(declared, spec.attrs);
    require(dtypes.size() == static_cast<size_t>(length), "the input '", declared.name, "' takes ", length,
            " tensors, but got ", dtypes.size());
  }
  for (const TF_Operation* control : desc.control_inputs) spec.control_inputs.push_back(graph.node(control));
}

}  // namespace

TF_OperationDescription* TF_NewOperation(TF_Graph* graph, const char* op_type, const char* oper_name) {
  auto* desc = new (std::nothrow) TF_OperationDescription;
  amend(desc, [&] {
    desc->graph = shared_graph(graph);
    desc->spec.name = text_of(oper_name, "the operation's name");
    desc->spec.op = text_of(op_type, "the op type");
  });
  return desc;
}

TF_Operation* TF_FinishOperation(TF_OperationDescription* desc, TF_Status* status) {
  const std::unique_ptr<TF_OperationDescription> owner(desc);
  return guarded(status, [&] {
    if (!deref(desc, "the description").graph) fail_null("the graph");
    const LockedGraph graph(*desc->graph);
    try {
      connect_inputs(graph, *desc);
    } catch (const Error&) {
      rethrow_with_context(cat("node '", desc->spec.name, "' (", desc->spec.op, ")"));
    }
    return wrap(graph->add(std::move(desc->spec)));
  });
}

// The graph's lock is recursive, so it does not matter whether the caller holds it.
TF_OperationDescription* TF_NewOperationLocked(TF_Graph* graph, const char* op_type, const char* oper_name) {
  return TF_NewOperation(graph, op_type, oper_name);
}

TF_Operation* TF_FinishOperationLocked(TF_OperationDescription* desc, TF_Status* status) {
  return TF_FinishOperation(desc, status);
}

void TF_AddInput(TF_OperationDescription* desc, TF_Output input) {
  amend(desc, [&] { desc->arguments.push_back({{input}, false}); });
}

void TF_AddInputList(TF_OperationDescription* desc, const TF_Output* inputs, int num_inputs) {
  amend(desc, [&] {
    const auto list = array_of(inputs, num_inputs, "an input list");
    desc->arguments.push_back({{list.begin(), list.end()}, true});
  });
}

void TF_AddControlInput(TF_OperationDescription* desc, TF_Operation* input) {
  amend(desc, [&] { desc->control_inputs.push_back(input); });
}

void TF_SetDevice(TF_OperationDescription* desc, const char* device) {
  amend(desc, [&] { desc->spec.device = text_of(device, "the device"); });
}

void TF_ColocateWith(TF_OperationDescription* desc, TF_Operation* op) {
  amend(desc, [&] {
    std::set<std::string> groups = {cat("loc:@", node_of(op).name)};
    if (const AttrValue* earlier = desc->spec.attrs.find(kColocationAttr)) {
      groups.insert(earlier->as_strings().begin(), earlier->as_strings().end());
    }
    desc->spec.attrs.set(kColocationAttr, std::vector<std::string>(groups.begin(), groups.end()));
  });
}

void TF_SetAttrString(TF_OperationDescription* desc, const char* attr_name, const void* value, size_t length) {
  set_attr(desc, attr_name, [&] { return string_attr(value, length); });
}

void TF_SetAttrStringList(TF_OperationDescription* desc, const char* attr_name, const void* const* values,
                          const size_t* lengths, int num_values) {
  set_attr(desc, attr_name, [&] { return string_list_attr(values, lengths, num_values); });
}

void TF_SetAttrInt(TF_OperationDescription* desc, const char* attr_name, int64_t value) {
  set_attr(desc, attr_name, [&] { return value; });
}

void TF_SetAttrIntList(TF_OperationDescription* desc, const char* attr_name, const int64_t* values, int num_values) {
  set_attr(desc, attr_name, [&] { return int_list_attr(values, num_values); });
}

void TF_SetAttrFloat(TF_OperationDescription* desc, const char* attr_name, float value) {
  set_attr(desc, attr_name, [&] { return value; });
}

void TF_SetAttrFloatList(TF_OperationDescription* desc, const char* attr_name, const float* values, int num_values) {
  set_attr(desc, attr_name, [&] { return float_list_attr(values, num_values); });
}

void TF_SetAttrBool(TF_OperationDescription* desc, const char* attr_name, unsigned char value) {
  set_attr(desc, attr_name, [&] { return value != 0; });
}

void TF_SetAttrBoolList(TF_OperationDescription* desc, const char* attr_name, const unsigned char* values,
                        int num_values) {
  set_attr(desc, attr_name, [&] { return bool_list_attr(values, num_values); });
}

void TF_SetAttrType(TF_OperationDescription* desc, const char* attr_name, TF_DataType value) {
  set_attr(desc, attr_name, [&] { return static_cast<DType>(value); });
}

void TF_SetAttrTypeList(TF_OperationDescription* desc, const char* attr_name, const TF_DataType* values,
                        int num_values) {
  set_attr(desc, attr_name, [&] { return type_list_attr(values, num_values); });
}

void TF_SetAttrShape(TF_OperationDescription* desc, const char* attr_name, const int64_t* dims, int num_dims) {
  set_attr(desc, attr_name, [&] { return shape_of(dims, num_dims); });
}

void TF_SetAttrShapeList(TF_OperationDescription* desc, const char* attr_name, const int64_t* const* dims,
                         const int* num_dims, int num_shapes) {
  set_attr(desc, attr_name, [&] { return shape_list_attr(dims, num_dims, num_shapes); });
}

void TF_SetAttrTensorShapeProto(TF_OperationDescription* desc, const char* attr_name, const void* proto,
                                size_t proto_len, TF_Status* status) {
  set_attr(desc, attr_name, status, [&] { return parse_shape(bytes_of(proto, proto_len, "the TensorShapeProto")); });
}

void TF_SetAttrTensorShapeProtoList(TF_OperationDescription* desc, const char* attr_name, const void* const* protos,
                                    const size_t* proto_lens, int num_shapes, TF_Status* status) {
  set_attr(desc, attr_name, status, [&] {
    const AttrValue encoded = string_list_attr(protos, proto_lens, num_shapes);
    std::vector<PartialShape> shapes;
    for (const std::string& bytes : encoded.as_strings()) shapes.push_back(parse_shape(bytes));
    return shapes;
  });
}

void TF_SetAttrTensor(TF_OperationDescription* desc, const char* attr_name, TF_Tensor* value, TF_Status* status) {
  set_attr(desc, attr_name, status, [&] { return attr_tensor(value); });
}

void TF_SetAttrTensorList(TF_OperationDescription* desc, const char* attr_name, TF_Tensor* const* values,
                          int num_values, TF_Status* status) {
  set_attr(desc, attr_name, status, [&] {
    std::vector<Tensor> tensors;
    for (const TF_Tensor* value : array_of(values, num_values, "the list")) tensors.push_back(attr_tensor(value));
    return tensors;
  });
}

void TF_SetAttrFuncName(TF_OperationDescription* desc, const char* attr_name, const char* value, size_t length) {
  set_attr(desc, attr_name, [&] { return function_name_attr(value, length); });
}

void TF_SetAttrPlaceholder(TF_OperationDescription* desc, const char* attr_name, const char* placeholder) {
  set_attr(desc, attr_name,
           [&] { return AttrValue::placeholder(std::string(text_of(placeholder, "the placeholder"))); });
}

void TF_SetAttrValueProto(TF_OperationDescription* desc, const char* attr_name, const void* proto, size_t proto_len,
                          TF_Status* status) {
  set_attr(desc, attr_name, status, [&] { return encoded_attr(proto, proto_len); });
}
