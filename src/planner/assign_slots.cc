#include "planner/assign_slots.h"

namespace runnel {
namespace {

class SlotAssigner {
 public:
  SlotAssigner(const Block& block, Program& program)
      : block_(block), program_(program), uses_left_(count_uses(block)), places_(block.values.size(), kNoSlot) {}

  int define(ValueId id) {
    if (uses_left_[id] == 0 || block_.constant(id)) return kNoSlot;
    if (free_slots_.empty()) free_slots_.push_back(static_cast<int>(program_.slot_count++));
    places_[id] = free_slots_.back();
    free_slots_.pop_back();
    return places_[id];
  }

  Operand use(ValueId id) {
    if (const Tensor* constant = block_.constant(id)) {
      if (places_[id] == kNoSlot) {
        places_[id] = static_cast<int>(program_.constants.size());
        program_.constants.push_back(*constant);
      }
      return {kNoSlot, places_[id]};
    }
    const bool is_last_use = --uses_left_[id] == 0;
    if (is_last_use) free_slots_.push_back(places_[id]);
    return {places_[id], 0, is_last_use};
  }

 private:
  const Block& block_;
  Program& program_;
  std::vector<int> uses_left_;
  std::vector<int> places_;  // each value's slot, or its position among the constants
  std::vector<int> free_slots_;
};

}  // namespace

void assign_slots(const Block& block, Program& program) {
  SlotAssigner slots(block, program);
  for (const ValueId argument : block.arguments) program.arguments.push_back(slots.define(argument));
  for (size_t i = 0; i < block.instructions.size(); ++i) {
    const Instruction& instruction = block.instructions[i];
    Step& step = program.steps[i];
    step.input_count = instruction.inputs.size();
    for (const ValueId input : instruction.inputs) step.operands.push_back(slots.use(input));
    for (const ValueId guard : instruction.guards) step.operands.push_back(slots.use(guard));
    for (const ValueId output : instruction.outputs) step.outputs.push_back(slots.define(output));
    const size_t width = step.operands.size() + step.outputs.size();
    if (width > program.widest_step) program.widest_step = width;
  }
  for (const ValueId result : block.results) program.results.push_back(slots.use(result));
}

}  // namespace runnel
