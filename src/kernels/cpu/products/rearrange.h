// Strided copies, for the layouts that a contraction cannot absorb.
#pragma once

#include "backend/kernel_context.h"
#include "geometry/axes.h"

namespace runnel::cpu {

// Copies each element from its offset `a` in the source to its offset `c` in the target.
void rearrange(KernelContext& context, const Axes& axes, DType dtype, const void* source, void* target);

}  // namespace runnel::cpu
