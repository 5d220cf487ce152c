// The launches that pooling ops are made of. A thread computes whole results, in the CPU's order, so nothing is
// accumulated in memory. All take the floating dtypes, and tensors whose shapes the caller has checked.
#pragma once

#include "backend/kernel_context.h"
#include "geometry/pooling.h"

namespace runnel::cuda {

void max_pool(KernelContext& context, const Pooling& pooling, TensorView input, MutableTensorView output);
// The element of `picked` at each window's winner.
void pick_at_winners(KernelContext& context, const Pooling& pooling, TensorView input, TensorView picked,
                     MutableTensorView output);
// In scratch memory.
const int32_t* find_winners(KernelContext& context, const Pooling& pooling, TensorView input);
// Gives each input element the sum of `grad` over the windows that it won.
void sum_of_won(KernelContext& context, const Pooling& pooling, const int32_t* winners, TensorView grad,
                MutableTensorView output);
// The last two in one, and faster.
void max_pool_gradient(KernelContext& context, const Pooling& pooling, TensorView input, TensorView grad,
                       MutableTensorView output);

void average_pool(KernelContext& context, const Pooling& pooling, TensorView input, MutableTensorView output);
void average_pool_gradient(KernelContext& context, const Pooling& pooling, TensorView grad, MutableTensorView output);

}  // namespace runnel::cuda
