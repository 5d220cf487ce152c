// Changing operations that are in a graph already.
#include "api/buffer.h"
#include "api/graph.h"
#include "formats/bytes.h"
#include "formats/graph_format.h"

using namespace runnel;
using namespace runnel::api;

namespace {

template <class Editor>
void edit_node(TF_Graph* graph, const TF_Operation* operation, TF_Status* status, const Editor& editor) {
  guarded(status, [&] {
    const LockedGraph locked(graph);
    editor(locked, locked.node(operation));
  });
}

bool is_loop(const Node& node) { return node.op == "While" || node.op == "StatelessWhile"; }

// A loop gains variables in two steps: a longer "T", then TF_AddWhileInputHack for each. The first step is held back,
// and the second extends "T" itself, so that a node's types always match its inputs.
void drop_types_without_inputs(const Node& loop, Attrs& attrs) {
  std::vector<DType> dtypes = attrs.get_types("T");
  if (dtypes.size() > loop.inputs.size()) dtypes.resize(loop.inputs.size());
  attrs.set("T", std::move(dtypes));
}

}  // namespace

void TF_UpdateEdge(TF_Graph* graph, TF_Output new_src, TF_Input dst, TF_Status* status) {
  edit_node(graph, dst.oper, status, [&](const LockedGraph& locked, Node* node) {
    const Output source = locked.output(new_src);
    if (dst.index < 0 || dst.index >= node->input_count()) {
      fail(Code::kOutOfRange, describe(*node), " has no input ", dst.index);
    }
    const PartialShape old_shape = locked->info(node->inputs[dst.index]).shape;
    const PartialShape& new_shape = locked->info(source).shape;
    require(new_shape.is_compatible_with(old_shape), "cannot replace an input of shape ", old_shape,
            " by one of shape ", new_shape);
    locked->set_input(node, dst.index, source);
  });
}

void TF_AddWhileInputHack(TF_Graph* graph, TF_Output new_src, TF_Operation* dst, TF_Status* status) {
  edit_node(graph, dst, status, [&](const LockedGraph& locked, Node* node) {
    require(is_loop(*node), describe(*node), " is not a loop");
    locked->append_input(node, locked.output(new_src));
  });
}

void TF_AddOperationControlInput(TF_Graph* graph, TF_Operation* op, TF_Operation* input) {
  edit_node(graph, op, nullptr,
            [&](const LockedGraph& locked, Node* node) { locked->add_control_input(node, locked.node(input)); });
}

void TF_RemoveAllControlInputs(TF_Graph* graph, TF_Operation* op) {
  edit_node(graph, op, nullptr, [](const LockedGraph& locked, Node* node) { locked->clear_control_inputs(node); });
}

void TF_SetAttr(TF_Graph* graph, TF_Operation* op, const char* attr_name, TF_Buffer* attr_value_proto,
                TF_Status* status) {
  edit_node(graph, op, status, [&](const LockedGraph& locked, Node* node) {
    Attrs attrs = node->attrs;
    attrs.set(text_of(attr_name, "the attribute's name"),
              parse_attr_value(bytes_of(attr_value_proto, "the AttrValue")));
    if (is_loop(*node)) drop_types_without_inputs(*node, attrs);
    locked->set_attrs(node, std::move(attrs));
  });
}

void TF_ClearAttr(TF_Graph* graph, TF_Operation* op, const char* attr_name, TF_Status* status) {
  edit_node(graph, op, status, [&](const LockedGraph& locked, Node* node) {
    Attrs attrs = node->attrs;
    attrs.erase(text_of(attr_name, "the attribute's name"));
    locked->set_attrs(node, std::move(attrs));
  });
}

void TF_SetRequestedDevice(TF_Graph* graph, TF_Operation* op, const char* device) {
  edit_node(graph, op, nullptr, [&](const LockedGraph& locked, Node* node) {
    locked->set_device(node, std::string(text_of(device, "the device")));
  });
}

// No run reads `other_fields`, so this needs no new plans.
void TF_SetFullType(TF_Graph* graph, TF_Operation* op, const TF_Buffer* full_type_proto) {
  edit_node(graph, op, nullptr, [&](const LockedGraph& /*locked*/, Node* node) {
    constexpr int kFullTypeField = 7;  // of NodeDef
    std::string fields = fields_except(node->other_fields, {kFullTypeField});
    append_field(fields, kFullTypeField, bytes_of(full_type_proto, "the FullTypeDef"));
    node->other_fields = std::move(fields);
  });
}

void TF_SetRequireShapeInferenceFns(TF_Graph* /*graph*/, bool /*require*/) {}
