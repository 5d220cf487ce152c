// Optimisers tie all of an op's gradients together with control edges, the unwanted ones too. Such an edge demands
// only that the instruction's errors are reported, so one that is sure to succeed need not run.
#include <algorithm>

#include "planner/optimize.h"

namespace runnel {
namespace {

// On floats, these fail only where their shape rule does.
constexpr std::string_view kSafeOps[] = {"BatchMatMulV2",
                                         "BiasAddGrad",
                                         "Conv2DBackpropFilter",
                                         "Conv2DBackpropInput",
                                         "DepthwiseConv2dNativeBackpropFilter",
                                         "DepthwiseConv2dNativeBackpropInput",
                                         "MatMul",
                                         "Reshape",
                                         "Sum"};

bool is_sure_to_succeed(const Block& block, const Instruction& instruction) {
  const bool is_listed = std::ranges::find(kSafeOps, instruction.op) != std::end(kSafeOps);
  if (!(is_listed ? is_fusable(instruction) : is_elementwise(instruction))) return false;
  for (const ValueId input : instruction.inputs) {
    const BlockValue& value = block.values[input];
    if (value.dtype == DType::kFloat ? !value.shape.is_fully_known() : !value.constant.has_value()) return false;
  }
  return block.values[instruction.outputs[0]].shape.is_fully_known();
}

// A run that neither returns nor changes anything can only be there to be timed.
bool has_purpose(const Block& block) {
  return !block.results.empty() || std::ranges::any_of(block.instructions, [](const Instruction& instruction) {
    return instruction.is_root && instruction.is_stateful && instruction.op != "ReadVariableOp";
  });
}

}  // namespace

bool drop_idle_work(Block& block) {
  if (!has_purpose(block)) return false;
  std::vector<int> uses = count_uses(block);
  std::vector<bool> has_lost_reader(block.values.size());
  bool has_dropped = false;
  for (size_t i = block.instructions.size(); i-- > 0;) {
    Instruction& instruction = block.instructions[i];
    if (std::ranges::any_of(instruction.outputs, [&](ValueId id) { return uses[id] > 0; })) continue;
    if (!is_sure_to_succeed(block, instruction)) {
      for (const ValueId output : instruction.outputs) instruction.is_root |= has_lost_reader[output];
      continue;
    }
    for (const ValueId input : instruction.inputs) {
      --uses[input];
      has_lost_reader[input] = true;
    }
    instruction.is_root = false;
    has_dropped = true;
  }
  remove_unused_instructions(block);
  return has_dropped;
}

}  // namespace runnel
