// The element-wise ops that have kernels of their own: the cheapest and commonest, and those that the interpreter
// lacks.
#pragma once

#include "kernels/cuda/elementwise/formula_ops.h"
#include "kernels/cuda/elementwise/operands.h"

namespace runnel::cuda {

using SpecializedKernel = void (*)(const KernelContext& context, const AlignedOperands& operands, RunGuard guard,
                                   const MutableTensorView& output);

// Null if there is none.
SpecializedKernel find_specialized(OpCode code, DType dtype);

}  // namespace runnel::cuda
