// The shapes that Reshape, Squeeze and ExpandDims give.
#pragma once

#include "base/shape.h"

namespace runnel {

// Replaces the one size that may be -1, so that there are as many elements as in `shape`.
Dims resolve_reshape(const Dims& shape, Dims sizes);

// Removes `axes`, or every axis of size 1 if none is listed. A listed axis may have an unknown size.
Dims squeezed_dims(const Dims& shape, const Dims& axes);

Dims expanded_dims(Dims shape, int64_t axis);

}  // namespace runnel
