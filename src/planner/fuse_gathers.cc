// Lets a segment sum read its rows straight from what a gather would copy them out of.
#include <unordered_map>

#include "planner/optimize.h"

namespace runnel {
namespace {

bool gathers_rows(const Block& block, const Instruction& gather) {
  if (gather.op != "GatherV2" || !gather.guards.empty() || gather.attrs.get_int("batch_dims") != 0) return false;
  const Tensor* axis = block.constant(gather.inputs[2]);
  return axis && axis->rank() == 0 && axis->to_int() == 0;
}

}  // namespace

void fuse_gathers(Block& block) {
  const std::vector<int> uses = count_uses(block);
  std::unordered_map<ValueId, Instruction*> gathers;  // by output
  for (Instruction& instruction : block.instructions) {
    if (gathers_rows(block, instruction) && uses[instruction.outputs[0]] == 1) {
      gathers[instruction.outputs[0]] = &instruction;
    }
    if (instruction.op != "UnsortedSegmentSum" || !is_fusable(instruction)) continue;
    const auto gather = gathers.find(instruction.inputs[0]);
    if (gather == gathers.end()) continue;
    Instruction fused = instruction;
    fused.op = "_GatheredSegmentSum";
    fused.inputs = gather->second->inputs;
    fused.inputs.insert(fused.inputs.end(), {instruction.inputs[1], instruction.inputs[2]});
    Instruction* const chain[] = {gather->second, &instruction};
    replace_chain(block, chain, std::move(fused));
  }
  remove_unused_instructions(block);
}

}  // namespace runnel
