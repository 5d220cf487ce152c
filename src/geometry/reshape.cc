#include "geometry/reshape.h"

#include "base/error.h"

namespace runnel {
namespace {

// With a zero on both sides, -1 is worked out from the other sizes.
int64_t nonzero_product(const Dims& sizes) {
  int64_t product = 1;
  for (const int64_t size : sizes) product = checked_multiply(product, size > 0 ? size : 1);
  return product;
}

}  // namespace

Dims resolve_reshape(const Dims& shape, Dims sizes) {
  const int64_t count = element_count(shape);
  int64_t* open = nullptr;
  int64_t product = 1;
  for (int64_t& size : sizes) {
    require(size >= -1, "the new shape ", sizes, " has a negative size");
    require(size != -1 || !open, "only one size of the new shape ", sizes, " may be -1");
    if (size == -1) {
      open = &size;
    } else {
      product = checked_multiply(product, size);
    }
  }
  const bool fits = open && product != 0 ? count % product == 0 : count == product;
  require(fits, "cannot reshape ", shape, " (", count, " elements) to ", sizes);
  if (open) *open = product != 0 ? count / product : nonzero_product(shape) / nonzero_product(sizes);
  return sizes;
}

Dims squeezed_dims(const Dims& shape, const Dims& axes) {
  Dims is_listed = Dims::filled(shape.size(), 0);
  for (const int64_t axis : axes) {
    const int position = canonical_axis(axis, shape.size());
    require(shape[position] == 1 || shape[position] == kUnknownDim, "cannot squeeze axis ", axis, " of shape ", shape);
    is_listed[position] = 1;
  }
  Dims result;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (axes.empty() ? shape[axis] != 1 : is_listed[axis] == 0) result.push_back(shape[axis]);
  }
  return result;
}

Dims expanded_dims(Dims shape, int64_t axis) {
  shape.insert(canonical_axis(axis, shape.size() + 1), 1);
  return shape;
}

}  // namespace runnel
