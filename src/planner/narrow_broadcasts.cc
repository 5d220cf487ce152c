// Gradients are full of tensors that only repeat a smaller one, such as the zeros that a Select chooses. An op that
// broadcasts can read the smaller one, as long as its other operands still give its result the same shape.
#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "geometry/broadcast.h"
#include "planner/optimize.h"

namespace runnel {
namespace {

constexpr std::string_view kBroadcastingOps[] = {"Add", "AddV2",   "Maximum",  "Minimum",
                                                 "Mul", "RealDiv", "SelectV2", "Sub"};
constexpr int64_t kMinElements = 1024;

bool repeats_one_element(const Tensor& constant) {
  const size_t width = element_size(constant.dtype());
  return std::memcmp(constant.raw(), constant.data<char>() + width, constant.byte_size() - width) == 0;
}

class Narrower {
 public:
  explicit Narrower(Block& block) : block_(block) {}

  bool run() {
    bool has_narrowed = false;
    for (Instruction& instruction : block_.instructions) {
      if (!is_candidate(instruction)) continue;
      if (std::ranges::find(kBroadcastingOps, instruction.op) == std::end(kBroadcastingOps)) {
        note_source(instruction);
        continue;
      }
      for (ValueId& input : instruction.inputs) has_narrowed |= narrow(instruction, input);
    }
    remove_unused_instructions(block_);
    return has_narrowed;
  }

 private:
  // With all of its shapes known, none of the ops that concern us can fail.
  bool is_candidate(const Instruction& instruction) const {
    if (!instruction.guards.empty() || instruction.outputs.size() != 1) return false;
    const BlockValue& output = block_.values[instruction.outputs[0]];
    if (output.may_be_dead || (output.dtype != DType::kFloat && output.dtype != DType::kBool)) return false;
    const auto has_shape = [&](ValueId id) { return block_.values[id].shape.is_fully_known(); };
    return has_shape(instruction.outputs[0]) && std::ranges::all_of(instruction.inputs, has_shape);
  }

  void note_source(const Instruction& instruction) {
    const std::string_view op = instruction.op;
    const std::vector<ValueId>& inputs = instruction.inputs;
    const ValueId output = instruction.outputs[0];
    if (op == "Fill" && block_.constant(inputs[0]) && block_.values[inputs[1]].shape.rank() == 0) {
      sources_[output] = inputs[1];
    } else if (op == "BroadcastTo" && block_.constant(inputs[1])) {
      sources_[output] = source_of(inputs[0]);
    } else if (op == "LogicalAnd") {
      for (const int side : {0, 1}) {
        const Tensor* other = block_.constant(source_of(inputs[1 - side]));
        if (other && other->size() == 1 && *other->data<uint8_t>() != 0) sources_[output] = source_of(inputs[side]);
      }
    }
  }

  // The smallest value of which this one is a broadcast.
  ValueId source_of(ValueId id) {
    if (const auto known = sources_.find(id); known != sources_.end()) return known->second;
    const Tensor* constant = block_.constant(id);
    if (!constant || constant->size() < kMinElements || !repeats_one_element(*constant)) return id;
    return sources_[id] = block_.add_constant(Tensor::from_bytes(constant->dtype(), {}, constant->raw()));
  }

  bool narrow(const Instruction& reader, ValueId& input) {
    const ValueId source = source_of(input);
    if (source == input) return false;
    Dims shape = block_.values[source].shape.dims();
    for (const ValueId& other : reader.inputs) {
      if (&other != &input) shape = broadcast_dims(shape, block_.values[other].shape.dims());
    }
    if (shape != block_.values[reader.outputs[0]].shape.dims()) return false;
    input = source;
    return true;
  }

  Block& block_;
  std::unordered_map<ValueId, ValueId> sources_;
};

}  // namespace

bool narrow_broadcasts(Block& block) { return Narrower(block).run(); }

}  // namespace runnel
