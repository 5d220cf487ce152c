#include "planner/block_shapes.h"

#include "graph/function.h"
#include "graph/graph.h"
#include "graph/op_registry.h"
#include "graph/shape_context.h"

namespace runnel {

void infer_output_shapes(Block& block, const Instruction& instruction, const Graph& ops) {
  const OpEntry* entry = ops.library().ops().find(instruction.op);
  if (!entry || !entry->shape_rule || instruction.inputs.empty() || !functions_in(instruction.attrs).empty()) return;
  // A rule reads dtypes from nodes: one stands for the instruction, and one for all its sources.
  Node sources;
  Node node;
  std::vector<ValueInfo> inputs;
  for (const ValueId id : instruction.inputs) {
    const BlockValue& value = block.values[id];
    if (holds_objects(value.dtype)) return;
    node.inputs.push_back({&sources, sources.output_count()});
    sources.output_types.push_back({value.dtype});
    inputs.push_back(value.constant.has_value() ? ValueInfo::of_constant(value.constant) : ValueInfo{value.shape});
  }
  node.op = instruction.op;
  node.attrs = instruction.attrs;
  for (const ValueId id : instruction.outputs) node.output_types.push_back({block.values[id].dtype});
  std::vector<const ValueInfo*> input_pointers;
  for (const ValueInfo& input : inputs) input_pointers.push_back(&input);
  std::vector<ValueInfo> outputs(instruction.outputs.size());
  try {
    ShapeContext context(ops, node, input_pointers, outputs);
    entry->shape_rule(context);
  } catch (const Error&) {
    return;  // the kernel reports it, if it is reached
  }
  for (size_t i = 0; i < outputs.size(); ++i) block.values[instruction.outputs[i]].shape = std::move(outputs[i].shape);
}

}  // namespace runnel
