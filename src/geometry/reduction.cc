#include "geometry/reduction.h"

#include "base/error.h"

namespace runnel {

AxisSplit split_around(const Dims& shape, int first, int last) {
  AxisSplit split;
  for (int axis = 0; axis < shape.size(); ++axis) {
    (axis < first ? split.outer : axis < last ? split.length : split.inner) *= shape[axis];
  }
  return split;
}

Dims reduction_mask(const Dims& axes, int rank) {
  Dims mask = Dims::filled(rank, 0);
  for (const int64_t axis : axes) {
    int64_t& is_reduced = mask[canonical_axis(axis, rank)];
    require(is_reduced == 0, "the reduction axes ", axes, " name axis ", axis, " twice");
    is_reduced = 1;
  }
  return mask;
}

Dims bias_reduction_mask(int rank, std::string_view data_format) {
  require(rank >= 2, "the gradient of a bias needs rank 2 or more, but got rank ", rank);
  Dims mask = Dims::filled(rank, 1);
  mask[data_format == "NCHW" ? 1 : rank - 1] = 0;
  return mask;
}

Dims reduced_shape(const Dims& shape, const Dims& mask, bool keep_dims) {
  Dims result;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (mask[axis] == 0) {
      result.push_back(shape[axis]);
    } else if (keep_dims) {
      result.push_back(1);
    }
  }
  return result;
}

AxisSplit take_innermost_run(Dims& shape, const Dims& mask) {
  int last = shape.size();
  while (last > 0 && (mask[last - 1] == 0 || shape[last - 1] == 1)) --last;
  int first = last;
  while (first > 0 && mask[first - 1] != 0) --first;
  const AxisSplit split = split_around(shape, first, last);
  for (int axis = first; axis < last; ++axis) shape[axis] = 1;
  return split;
}

int extreme_axis(const Dims& shape, int64_t axis) {
  const int from_front = canonical_axis(axis, shape.size());
  require(shape[from_front] > 0, "axis ", from_front, " of shape ", shape, " is empty, so it has no extreme");
  return from_front;
}

std::string describe_unfit_position(int64_t position, DType output_type) {
  return cat("position ", position, " does not fit in ", output_type);
}

}  // namespace runnel
