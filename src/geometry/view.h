// Strided views of a dense tensor, in which slices, transposes, reversals and tilings are all described.
#pragma once

#include "base/shape.h"

namespace runnel {

// Element (i, j, ...) is at offset + i * strides[0] + j * strides[1] + ... A stride may be zero or negative.
struct View {
  Dims sizes;
  Dims strides;
  int64_t offset = 0;

  static View whole(const Dims& shape) { return {shape, strides_of(shape)}; }
  // For shape rules: the strides mean nothing if a size is kUnknownDim.
  static View whole_if_known(const Dims& shape);
  // One element, seen everywhere.
  static View repeating(const Dims& shape) { return {shape, Dims::filled(shape.size(), 0)}; }

  // Keeps `size` positions along an axis, `step` apart from `begin` on. They must all exist.
  View& narrow(int axis, int64_t begin, int64_t size, int64_t step = 1);
  View& reverse(int axis) { return narrow(axis, sizes[axis] - 1, sizes[axis], -1); }
  View permuted(const Dims& permutation) const;

  // Whether the elements are neighbours, in order.
  bool is_contiguous() const;
  int64_t position(int64_t flat_index) const;
};

// The product of sizes[first, last), or kUnknownDim if one of them is unknown.
int64_t product_of(const Dims& sizes, int first, int last);

// The coordinates of an element, which must exist.
Dims coordinates_of(const Dims& shape, int64_t flat_index);

// The inverse, over the first `rank` axes of `shape`; -1 if a coordinate is out of range.
inline int64_t flat_index_of(const Dims& shape, const int64_t* coordinates, int rank) {
  int64_t index = 0;
  for (int axis = 0; axis < rank; ++axis) {
    if (coordinates[axis] < 0 || coordinates[axis] >= shape[axis]) return -1;
    index = index * shape[axis] + coordinates[axis];
  }
  return index;
}

// values[order[0]], values[order[1]] and so on.
Dims reordered(const Dims& values, const Dims& order);

}  // namespace runnel
