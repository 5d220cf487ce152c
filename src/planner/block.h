// The planner's form of a graph: instructions in the order in which they will run. That order stands in for control
// edges, which survive only as `is_root` and as guards.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/attrs.h"
#include "base/tensor.h"

namespace runnel {

using ValueId = int;

struct BlockValue {
  DType dtype = DType::kInvalid;
  bool may_be_dead = false;
  Tensor constant = {};     // if set, no instruction defines this value
  PartialShape shape = {};  // as far as it is certain
  bool is_frozen = false;   // the constant comes from a variable
};

struct Block;

// Ops of the planner's own.
inline constexpr const char* kCallOp = "_Call";    // runs the function in attribute f
inline constexpr const char* kFrameOp = "_Frame";  // runs `blocks[0]` as a loop; see make_frame
// Stands for the op in attribute `op`, which has no definition. Its own name could be mistaken for one of these.
inline constexpr const char* kUnknownOp = "_Unknown";

struct Instruction {
  std::string name;
  std::string op;  // empty only between a pass and remove_unused_instructions, which then drops it
  Attrs attrs = {};
  std::string device = {};
  std::vector<ValueId> inputs = {};
  std::vector<ValueId> guards = {};  // the instruction is dead if one of these is
  std::vector<ValueId> outputs = {};
  bool is_root = false;  // runs even if nothing reads its outputs
  bool is_stateful = false;
  bool is_in_function = false;  // a function's device names are only wishes
  // A frame's iteration, the unfused form of a fused instruction, or a While's body if a pass has changed it.
  std::vector<Block> blocks;
  std::optional<int64_t> turns = {};  // of a While, if they are known; its condition then need not run
};

inline bool is_known(const Instruction& instruction) { return instruction.op != kUnknownOp; }

inline bool is_while(const Instruction& instruction) {
  return instruction.op == "While" || instruction.op == "StatelessWhile";
}

struct Block {
  std::vector<BlockValue> values;
  std::vector<ValueId> arguments;
  std::vector<Instruction> instructions;
  std::vector<ValueId> results;

  ValueId add_value(BlockValue value) {
    values.push_back(std::move(value));
    return static_cast<ValueId>(values.size()) - 1;
  }
  ValueId add_constant(Tensor value) {
    const ValueId id = add_value({value.dtype()});
    set_constant(id, std::move(value));
    return id;
  }
  void set_constant(ValueId id, Tensor value) {
    value.buffer()->mark_long_lived();
    values[id].may_be_dead = false;
    values[id].shape = value.shape();
    values[id].constant = std::move(value);
  }
  const Tensor* constant(ValueId id) const { return values[id].constant.has_value() ? &values[id].constant : nullptr; }
};

// How often each value is read, as an input, a guard or a result.
std::vector<int> count_uses(const Block& block);

// Puts `fused` in the place of the last of `chain`, whose first output it takes over, with the chain as its unfused
// form. `fused.inputs` must hold all that the chain reads from outside. The others are left empty, to be dropped.
void replace_chain(const Block& block, std::span<Instruction* const> chain, Instruction fused);

// Drops the instructions that are not roots and whose outputs nothing needs.
void remove_unused_instructions(Block& block);

}  // namespace runnel
