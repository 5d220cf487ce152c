// TensorFlow's Python writes a dilated convolution as SpaceToBatchND, a plain convolution and BatchToSpaceND. One
// convolution with dilations sums the same terms in the same order, without the two copies.
#include "planner/optimize.h"

namespace runnel {
namespace {

bool is_plain_convolution(const Instruction& instruction) {
  const Attrs& attrs = instruction.attrs;
  const Dims ones = {1, 1, 1, 1};
  return (instruction.op == "Conv2D" || instruction.op == "DepthwiseConv2dNative") && is_fusable(instruction) &&
         attrs.get_string("data_format") == "NHWC" && attrs.get_string("padding") == "VALID" &&
         attrs.get_ints("strides") == ones && attrs.get_ints("dilations") == ones;
}

// Empty unless the value is a constant of this shape.
Dims constant_ints(const Block& block, ValueId id, const Dims& shape) {
  const Tensor* value = block.constant(id);
  return value && value->shape() == shape ? value->to_ints() : Dims();
}

bool try_to_absorb(const Block& block, const Instruction& split, Instruction& convolution, Instruction& merge) {
  const Dims blocks = constant_ints(block, split.inputs[1], {2});
  const Dims pads = constant_ints(block, split.inputs[2], {2, 2});
  const Dims crops = constant_ints(block, merge.inputs[2], {2, 2});
  const PartialShape& image = block.values[split.inputs[0]].shape;
  const PartialShape& result = block.values[merge.outputs[0]].shape;
  if (blocks.empty() || pads.empty() || crops.empty() || blocks != constant_ints(block, merge.inputs[1], {2}) ||
      image.rank() != 4 || !image.is_fully_known() || result.known_element_count() <= 0) {
    return false;
  }
  Dims paddings = Dims::filled(8, 0);
  for (int i = 0; i < 4; ++i) {
    const int axis = i / 2;
    if (crops[i] < 0 || pads[i] < crops[i] || blocks[axis] < 1) return false;
    if ((image.dim(axis + 1) + pads[2 * axis] + pads[2 * axis + 1]) % blocks[axis] != 0) return false;
    paddings[2 + i] = pads[i] - crops[i];
  }
  convolution.attrs.set("padding", "EXPLICIT").set("explicit_paddings", paddings);
  convolution.attrs.set("dilations", Dims{1, blocks[0], blocks[1], 1});
  convolution.inputs[0] = split.inputs[0];
  convolution.outputs = merge.outputs;
  convolution.is_root |= merge.is_root;
  merge = {};
  return true;
}

}  // namespace

bool absorb_dilations(Block& block) {
  const std::vector<int> uses = count_uses(block);
  std::vector<Instruction*> producers(block.values.size());
  bool has_absorbed = false;
  for (Instruction& merge : block.instructions) {
    if (merge.op != "BatchToSpaceND" || !is_fusable(merge)) {
      for (const ValueId output : merge.outputs) producers[output] = &merge;
      continue;
    }
    Instruction* convolution = producers[merge.inputs[0]];
    if (!convolution || !is_plain_convolution(*convolution) || uses[merge.inputs[0]] != 1) continue;
    const Instruction* split = producers[convolution->inputs[0]];
    if (!split || split->op != "SpaceToBatchND" || !is_fusable(*split)) continue;
    has_absorbed |= try_to_absorb(block, *split, *convolution, merge);
  }
  if (has_absorbed) remove_unused_instructions(block);
  return has_absorbed;
}

}  // namespace runnel
