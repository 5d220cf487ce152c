// The axes of reductions and scans.
#pragma once

#include <string_view>

#include "base/dtype.h"
#include "base/shape.h"

namespace runnel {

// A tensor seen as [outer, length, inner], where the work runs along the middle axis.
struct AxisSplit {
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;
};

// Axes [first, last) become the middle one.
AxisSplit split_around(const Dims& shape, int first, int last);

// 1 for each listed axis and 0 for the others. Fails if an axis is out of range or listed twice.
Dims reduction_mask(const Dims& axes, int rank);

// The same for every axis but the channels of a bias with this `data_format`.
Dims bias_reduction_mask(int rank, std::string_view data_format);

// Unknown sizes pass through.
Dims reduced_shape(const Dims& shape, const Dims& mask, bool keep_dims);

// The innermost run of neighbouring reduced axes that still has more than one element; its sizes in `shape` become 1.
// The length is 1 once no such run is left.
AxisSplit take_innermost_run(Dims& shape, const Dims& mask);

// The axis of ArgMax or ArgMin, counted from the front. Fails if it is out of range or empty.
int extreme_axis(const Dims& shape, int64_t axis);

std::string describe_unfit_position(int64_t position, DType output_type);

}  // namespace runnel
