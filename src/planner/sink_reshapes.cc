// Exporters turn a dense layer over several axes into a matrix product, a reshape and a bias. With the reshape last
// instead, the bias can join the product.
#include "planner/optimize.h"

namespace runnel {
namespace {

// Whether adding `bias` to a tensor of shape `reshaped` adds it to each row of the same elements in shape `matrix`.
bool adds_to_rows(const Tensor& bias, const PartialShape& matrix, const PartialShape& reshaped) {
  if (!matrix.is_fully_known() || !reshaped.is_fully_known() || matrix.rank() < 2) return false;
  const int skipped = reshaped.rank() - bias.rank();
  return bias.rank() > 0 && skipped > 0 && bias.size() == matrix.dim(-1) &&
         reshaped.dims().slice(skipped) == bias.shape();
}

}  // namespace

bool sink_reshapes(Block& block) {
  const std::vector<int> uses = count_uses(block);
  std::vector<Instruction*> producers(block.values.size());
  bool has_moved = false;
  for (Instruction& sum : block.instructions) {
    for (const ValueId output : sum.outputs) producers[output] = &sum;
    if ((sum.op != "BiasAdd" && sum.op != "AddV2" && sum.op != "Add") || !is_fusable(sum)) continue;
    Instruction* reshape = producers[sum.inputs[0]];
    const Tensor* bias = block.constant(sum.inputs[1]);
    if (!bias || !reshape || reshape->op != "Reshape" || !is_fusable(*reshape) || uses[sum.inputs[0]] != 1) continue;
    const ValueId matrix = reshape->inputs[0];
    const ValueId between = reshape->outputs[0];
    const Instruction* product = producers[matrix];
    if (!product || (product->op != "MatMul" && product->op != "BatchMatMulV2") ||
        sum.attrs.get_string_or("data_format", "NHWC") != "NHWC" || (sum.op == "BiasAdd" && bias->rank() != 1) ||
        !adds_to_rows(*bias, block.values[matrix].shape, block.values[between].shape)) {
      continue;
    }
    block.values[between].shape = block.values[matrix].shape;
    sum.inputs = {matrix, block.add_constant(bias->reshaped({bias->size()}))};
    reshape->inputs[0] = between;
    std::swap(sum.outputs, reshape->outputs);
    std::swap(sum, *reshape);
    producers.resize(block.values.size());
    has_moved = true;
  }
  return has_moved;
}

}  // namespace runnel
