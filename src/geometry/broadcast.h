// NumPy-style broadcasting.
#pragma once

#include "base/shape.h"

namespace runnel {

// Both fail with INVALID_ARGUMENT if the shapes do not broadcast.
Dims broadcast_dims(const Dims& a, const Dims& b);
PartialShape broadcast_shapes(const PartialShape& a, const PartialShape& b);

// The element strides with which `shape` is read as `target`: 0 along each axis that is stretched.
Dims broadcast_strides(const Dims& shape, const Dims& target);

}  // namespace runnel
