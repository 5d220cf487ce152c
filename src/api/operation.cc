// Reading an operation's identity and edges.
#include <unordered_set>

#include "api/attr_values.h"
#include "api/buffer.h"
#include "api/graph.h"
#include "formats/graph_format.h"
#include "graph/graph_def.h"
#include "graph/signature.h"

using namespace runnel;
using namespace runnel::api;

namespace {

// Calls `reader` with the node, under its graph's lock.
template <class Reader>
auto read_node(const TF_Operation* operation, TF_Status* status, const Reader& reader) {
  return guarded(status, [&] {
    const LockedGraph locked(operation);
    return reader(node_of(operation));
  });
}

TF_DataType c_type(ArgType type) {
  return static_cast<TF_DataType>(static_cast<int>(type.dtype) + (type.is_ref ? kRefDTypeOffset : 0));
}

const OpDef& known_def(const Node& node) {
  if (!node.def) fail(Code::kNotFound, "the arguments of the op '", node.op, "' are unknown");
  return *node.def;
}

std::vector<Node*> distinct_consumers(const Node& node) {
  std::unordered_set<const Node*> seen;
  std::vector<Node*> consumers;
  for (Node* consumer : node.consumers) {
    if (seen.insert(consumer).second) consumers.push_back(consumer);
  }
  return consumers;
}

int write_nodes(const std::vector<Node*>& nodes, TF_Operation** target, int room) {
  return write_some(nodes, target, room, [](Node* node) { return wrap(node); });
}

}  // namespace

const char* TF_OperationName(TF_Operation* oper) {
  return read_node(oper, nullptr, [](const Node& node) { return node.name.c_str(); });
}

const char* TF_OperationOpType(TF_Operation* oper) {
  return read_node(oper, nullptr, [](const Node& node) { return node.op.c_str(); });
}

const char* TF_OperationDevice(TF_Operation* oper) {
  return read_node(oper, nullptr, [](const Node& node) { return node.device.c_str(); });
}

void TF_OperationToNodeDef(TF_Operation* oper, TF_Buffer* output_node_def, TF_Status* status) {
  read_node(oper, status,
            [&](const Node& node) { fill_buffer(output_node_def, serialize_node_def(export_node(node))); });
}

int TF_OperationNumInputs(TF_Operation* oper) {
  return read_node(oper, nullptr, [](const Node& node) { return node.input_count(); });
}

TF_DataType TF_OperationInputType(TF_Input oper_in) {
  return read_node(oper_in.oper, nullptr, [&](const Node& node) {
    if (node.def) return c_type(argument_types(node.def->inputs, node.attrs).at(oper_in.index));
    return c_type({node.inputs.at(oper_in.index).dtype()});
  });
}

int TF_OperationInputListLength(TF_Operation* oper, const char* arg_name, TF_Status* status) {
  return guarded(status, -1, [&] {
    const LockedGraph locked(oper);
    return length_of_argument(known_def(node_of(oper)).inputs, arg_name, node_of(oper).attrs);
  });
}

TF_Output TF_OperationInput(TF_Input oper_in) {
  return guarded(nullptr, {nullptr, -1}, [&] {
    const LockedGraph locked(oper_in.oper);
    return wrap(node_of(oper_in.oper).inputs.at(oper_in.index));
  });
}

void TF_OperationAllInputs(TF_Operation* oper, TF_Output* inputs, int max_inputs) {
  read_node(oper, nullptr, [&](const Node& node) {
    write_some(node.inputs, inputs, max_inputs, [](Output input) { return wrap(input); });
  });
}

int TF_OperationNumOutputs(TF_Operation* oper) {
  return read_node(oper, nullptr, [](const Node& node) { return node.output_count(); });
}

TF_DataType TF_OperationOutputType(TF_Output oper_out) {
  return read_node(oper_out.oper, nullptr,
                   [&](const Node& node) { return c_type(node.output_types.at(oper_out.index)); });
}

int TF_OperationOutputListLength(TF_Operation* oper, const char* arg_name, TF_Status* status) {
  return guarded(status, -1, [&] {
    const LockedGraph locked(oper);
    return length_of_argument(known_def(node_of(oper)).outputs, arg_name, node_of(oper).attrs);
  });
}

int TF_OperationOutputNumConsumers(TF_Output oper_out) { return TF_OperationOutputConsumers(oper_out, nullptr, 0); }

int TF_OperationOutputConsumers(TF_Output oper_out, TF_Input* consumers, int max_consumers) {
  return read_node(oper_out.oper, nullptr, [&](const Node& node) {
    const Output source = output_of(oper_out);
    std::vector<TF_Input> uses;
    for (Node* consumer : distinct_consumers(node)) {
      for (int i = 0; i < consumer->input_count(); ++i) {
        if (consumer->inputs[i] == source) uses.push_back({wrap(consumer), i});
      }
    }
    return write_some(uses, consumers, max_consumers, [](TF_Input use) { return use; });
  });
}

int TF_OperationNumControlInputs(TF_Operation* oper) { return TF_OperationGetControlInputs(oper, nullptr, 0); }

int TF_OperationGetControlInputs(TF_Operation* oper, TF_Operation** control_inputs, int max_control_inputs) {
  return read_node(oper, nullptr, [&](const Node& node) {
    return write_nodes(node.control_inputs, control_inputs, max_control_inputs);
  });
}

int TF_OperationNumControlOutputs(TF_Operation* oper) { return TF_OperationGetControlOutputs(oper, nullptr, 0); }

int TF_OperationGetControlOutputs(TF_Operation* oper, TF_Operation** control_outputs, int max_control_outputs) {
  return read_node(oper, nullptr, [&](const Node& node) {
    std::vector<Node*> waiting;
    for (Node* consumer : distinct_consumers(node)) {
      for (const Node* control : consumer->control_inputs) {
        if (control == &node) waiting.push_back(consumer);
      }
    }
    return write_nodes(waiting, control_outputs, max_control_outputs);
  });
}
