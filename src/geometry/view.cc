#include "geometry/view.h"

namespace runnel {

View View::whole_if_known(const Dims& shape) {
  return PartialShape(shape).known_element_count() < 0 ? repeating(shape) : whole(shape);
}

View& View::narrow(int axis, int64_t begin, int64_t size, int64_t step) {
  // A position that is never reached may be far out of range, so it stays out of the arithmetic.
  if (size > 0) offset += begin * strides[axis];
  if (size > 1) strides[axis] *= step;
  sizes[axis] = size;
  return *this;
}

View View::permuted(const Dims& permutation) const {
  return {reordered(sizes, permutation), reordered(strides, permutation), offset};
}

bool View::is_contiguous() const {
  int64_t expected = 1;
  for (int axis = sizes.size() - 1; axis >= 0; --axis) {
    if (sizes[axis] != 1 && strides[axis] != expected) return false;
    expected *= sizes[axis];
  }
  return true;
}

int64_t View::position(int64_t flat_index) const {
  int64_t position = offset;
  for (int axis = sizes.size() - 1; axis >= 0; --axis) {
    position += flat_index % sizes[axis] * strides[axis];
    flat_index /= sizes[axis];
  }
  return position;
}

int64_t product_of(const Dims& sizes, int first, int last) {
  int64_t product = 1;
  for (int axis = first; axis < last; ++axis) {
    if (sizes[axis] < 0) return kUnknownDim;
    product = checked_multiply(product, sizes[axis]);
  }
  return product;
}

Dims coordinates_of(const Dims& shape, int64_t flat_index) {
  Dims coordinates = shape;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    coordinates[axis] = flat_index % shape[axis];
    flat_index /= shape[axis];
  }
  return coordinates;
}

Dims reordered(const Dims& values, const Dims& order) {
  Dims result = order;
  for (int64_t& entry : result) entry = values[entry];
  return result;
}

}  // namespace runnel
