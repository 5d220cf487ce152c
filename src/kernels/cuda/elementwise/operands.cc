#include "kernels/cuda/elementwise/operands.h"

namespace runnel::cuda {

AlignedOperands::AlignedOperands(const KernelContext& context, OperandForm form) : count_(operand_count(form)) {
  for (int i = 0; i < operand_count(form); ++i) shapes_[i] = context.input(i).shape();
  result_shape_ = align_operands(form, {shapes_, count_});
  for (int i = 0; i < operand_count(form); ++i) {
    const TensorView input = context.input(i);
    tensors_[i] = {const_cast<void*>(input.raw()), shapes_[i].data(), input.size(), shapes_[i].size(),
                   static_cast<int32_t>(input.dtype())};
  }
}

}  // namespace runnel::cuda
