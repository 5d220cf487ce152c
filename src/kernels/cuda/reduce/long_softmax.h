#pragma once

#include "backend/kernel_context.h"

namespace runnel::cuda {

// For rows that are too long for registers, such as a vocabulary's, but fit in shared memory: each is read only once.
// False, with nothing done, for any others.
bool softmax_if_long(const KernelContext& context, const TensorView& logits, const MutableTensorView& output);

}  // namespace runnel::cuda
