// Convolutions of sparse images by weights; see sparse_plan.h. Each pixel is listed once, for all the taps that read
// it, and padding costs nothing.
#pragma once

#include "geometry/correlation.h"
#include "kernels/cpu/products/contraction.h"

namespace runnel::cpu {

// Returns false if this way is not the faster, or cannot be used. It may have written to `result` even then.
bool convolve_if_sparse(KernelContext& context, const Correlation& correlation, const float* image,
                        const Factor& filter, float* result, const Epilogue* epilogue);

}  // namespace runnel::cpu
