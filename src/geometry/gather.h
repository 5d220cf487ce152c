// The shapes of gathers. Sizes may be kUnknownDim; bad requests fail with INVALID_ARGUMENT.
#pragma once

#include <optional>

#include "base/shape.h"

namespace runnel {

struct GatherShape {
  int batch_rank;
  int axis;
  Dims output;
};

// Without an `axis`, the one after the batch axes is indexed.
GatherShape gather_shape(const Dims& params, const Dims& indices, std::optional<int64_t> axis, int64_t batch_dims);

// The last size of `indices` must be known.
Dims gather_nd_shape(const Dims& params, const Dims& indices);

// The sizes that follow `leading` in `shape`, which must start with it.
Dims trailing_sizes(const Dims& shape, const Dims& leading);

}  // namespace runnel
