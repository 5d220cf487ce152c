// The gradient of a filter or of a dense layer's weights, where the output's gradient `b` is sparse; see sparse_plan.h.
// The factors change places: the sums have a row for each column of `b`, and `a` is what is read in vectors.
#pragma once

#include "kernels/cpu/products/tiled_product.h"

namespace runnel::cpu {

// Returns false, having written nothing, for any other product, or if this way is not the faster.
bool multiply_if_sparse_gradient(KernelContext& context, const ProductLoops& loops, const Factor& a, const float* b,
                                 float* c);

}  // namespace runnel::cpu
