#include "geometry/broadcast.h"

#include "base/error.h"

namespace runnel {

Dims broadcast_dims(const Dims& a, const Dims& b) { return broadcast_shapes(a, b).dims(); }

PartialShape broadcast_shapes(const PartialShape& a, const PartialShape& b) {
  if (!a.has_rank() || !b.has_rank()) return {};
  const Dims& shorter = a.rank() < b.rank() ? a.dims() : b.dims();
  Dims result = a.rank() < b.rank() ? b.dims() : a.dims();
  int64_t* aligned = result.end() - shorter.size();
  for (int axis = 0; axis < shorter.size(); ++axis) {
    const int64_t size = shorter[axis];
    if (size == 1 || size == aligned[axis]) continue;
    require(aligned[axis] == 1 || aligned[axis] < 0 || size < 0, "Incompatible shapes: ", a, " vs. ", b);
    if (aligned[axis] == 1 || size >= 0) aligned[axis] = size;
  }
  return result;
}

Dims broadcast_strides(const Dims& shape, const Dims& target) {
  const int added = target.size() - shape.size();
  require(added >= 0, "cannot broadcast shape ", shape, " to ", target);
  Dims strides = Dims::filled(added, 0).append(strides_of(shape));
  for (int axis = 0; axis < shape.size(); ++axis) {
    require(shape[axis] == 1 || shape[axis] == target[added + axis], "cannot broadcast shape ", shape, " to ", target);
    if (shape[axis] == 1) strides[added + axis] = 0;
  }
  return strides;
}

}  // namespace runnel
