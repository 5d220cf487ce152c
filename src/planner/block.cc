#include "planner/block.h"

#include <map>
#include <utility>

namespace runnel {

std::vector<int> count_uses(const Block& block) {
  std::vector<int> uses(block.values.size());
  for (const Instruction& instruction : block.instructions) {
    for (const ValueId input : instruction.inputs) ++uses[input];
    for (const ValueId guard : instruction.guards) ++uses[guard];
  }
  for (const ValueId result : block.results) ++uses[result];
  return uses;
}

void replace_chain(const Block& block, std::span<Instruction* const> chain, Instruction fused) {
  Block unfused;
  std::map<ValueId, ValueId> inner_ids;
  const auto define = [&](ValueId outer) { return inner_ids[outer] = unfused.add_value({block.values[outer].dtype}); };
  for (const ValueId input : fused.inputs) unfused.arguments.push_back(define(input));
  fused.outputs = {chain.back()->outputs[0]};
  for (Instruction* link : chain) {
    fused.is_root |= link->is_root;
    Instruction& moved = unfused.instructions.emplace_back(std::exchange(*link, {}));
    for (ValueId& input : moved.inputs) input = inner_ids.at(input);
    for (ValueId& output : moved.outputs) output = define(output);
  }
  unfused.results = {unfused.instructions.back().outputs[0]};
  fused.blocks = {std::move(unfused)};
  *chain.back() = std::move(fused);
}

void remove_unused_instructions(Block& block) {
  std::vector<int> uses = count_uses(block);
  for (size_t i = block.instructions.size(); i-- > 0;) {
    Instruction& instruction = block.instructions[i];
    bool is_needed = instruction.is_root;
    for (const ValueId output : instruction.outputs) is_needed |= uses[output] > 0;
    if (is_needed) continue;
    for (const ValueId input : instruction.inputs) --uses[input];
    for (const ValueId guard : instruction.guards) --uses[guard];
    instruction.op.clear();
  }
  std::erase_if(block.instructions, [](const Instruction& instruction) { return instruction.op.empty(); });
}

}  // namespace runnel
