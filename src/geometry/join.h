// The arithmetic of joining and splitting tensors. Sizes may be kUnknownDim; mismatches fail with INVALID_ARGUMENT.
#pragma once

#include "base/shape.h"

namespace runnel {

// Grows `joined` by a part that is concatenated to it.
void append_along(Dims& joined, const Dims& part, int axis);

// The lengths of `count` equal pieces.
Dims even_split(int64_t total, int count);

// `lengths`, with the one that may be -1 given what the others leave of `total`.
Dims uneven_split(int64_t total, Dims lengths);

// The shape of each of the `count` tensors that are stacked along `axis` of `shape`.
Dims unstacked_shape(Dims shape, int axis, int count);

}  // namespace runnel
