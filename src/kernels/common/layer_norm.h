// The operands of the planner's _LayerNorm: x, scale, offset and epsilon.
#pragma once

#include "backend/kernel_context.h"

namespace runnel {

// Whether they normalise the rows of a tensor that is not empty, and broadcast to nothing larger. If not, it declines.
inline bool accepts_layer_norm(KernelContext& context, int64_t axis) {
  const TensorView x = context.input(0);
  const auto fits = [&](int input, int64_t length) {
    const TensorView operand = context.input(input);
    const int rank = operand.rank();
    return rank <= x.rank() && operand.size() == length && (rank == 0 || operand.dim(rank - 1) == length);
  };
  const int last = x.rank() - 1;
  const bool accepts = last >= 0 && x.size() > 0 && (axis == -1 || axis == last) && fits(1, x.dim(last)) &&
                       fits(2, x.dim(last)) && fits(3, 1);
  if (!accepts) context.decline();
  return accepts;
}

}  // namespace runnel
