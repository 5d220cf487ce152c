// Putting rows or values where their indices say. The inputs' shapes have been checked, but not the indices.
#pragma once

#include "kernels/common/movement.h"

namespace runnel {

std::string negative_stitch_index(int input, int64_t index);
// `position` counts through a dense tensor of this shape.
std::string misplaced_entry(int64_t entry, const Dims& shape, int64_t position, bool is_repeated);

namespace device {

// Makes output i the rows of input 0 for which input 1 holds i, in their order.
void partition_rows(KernelContext& context, const Dims& row_shape);

// The first half of the inputs are indices for the rows of the second half. The last of several rows with one index
// wins, and rows of output 0 that no index names are zero.
void stitch_rows(KernelContext& context, const Dims& row_shape);

// Writes the values of input 2, or its one value, at the `count` coordinates of input 0. The last for a place wins.
void place_values(KernelContext& context, int64_t count, bool checks_order, const MutableTensorView& dense);

}  // namespace device

}  // namespace runnel
