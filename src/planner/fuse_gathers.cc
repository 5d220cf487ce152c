// Lets a segment sum read its rows straight from what a gather would copy them out of. The gradient of a segment
// sum puts a SelectV2 between the two, which blanks the rows of negative ids. It goes too: the kernel declines if there
// are any.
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
  std::unordered_map<ValueId, std::vector<Instruction*>> chains;  // a gather and perhaps its mask, by the last output
  for (Instruction& instruction : block.instructions) {
    const bool is_read_once = instruction.outputs.size() == 1 && uses[instruction.outputs[0]] == 1;
    if (is_read_once && gathers_rows(block, instruction)) chains[instruction.outputs[0]] = {&instruction};
    if (is_read_once && instruction.op == "SelectV2" && is_fusable(instruction)) {
      const auto gather = chains.find(instruction.inputs[1]);
      if (gather == chains.end() || gather->second.size() > 1) continue;
      chains[instruction.outputs[0]] = std::vector{gather->second[0], &instruction};
    }
    if (instruction.op != "UnsortedSegmentSum" || !is_fusable(instruction)) continue;
    const auto found = chains.find(instruction.inputs[0]);
    if (found == chains.end()) continue;
    std::vector<Instruction*>& chain = found->second;
    Instruction fused = instruction;
    fused.op = chain.size() == 1 ? "_GatheredSegmentSum" : "_MaskedGatheredSegmentSum";
    fused.inputs = chain[0]->inputs;
    fused.inputs.insert(fused.inputs.end(), {instruction.inputs[1], instruction.inputs[2]});
    if (chain.size() > 1) fused.inputs.insert(fused.inputs.end(), {chain[1]->inputs[0], chain[1]->inputs[2]});
    chain.push_back(&instruction);
    replace_chain(block, chain, std::move(fused));
  }
  remove_unused_instructions(block);
}

}  // namespace runnel
