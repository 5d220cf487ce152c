// Checking indices on the card.
#pragma once

#include "kernels/cuda/device/errors.h"

namespace runnel::cuda {

inline constexpr int64_t kNoRow = -1;

// Turns `count` indices into axes of these sizes into flat ones, in scratch memory. One that is out of range becomes
// kNoRow, and its bad coordinate is reported at its position in `indices`, unless the site is empty.
const int64_t* find_rows(KernelContext& context, const TensorView& indices, const Dims& sizes, int64_t count,
                         ErrorSite site);

}  // namespace runnel::cuda
