#include "geometry/join.h"

#include "base/error.h"

namespace runnel {

void append_along(Dims& joined, const Dims& part, int axis) {
  bool fits = part.size() == joined.size();
  for (int i = 0; fits && i < part.size(); ++i)
    fits = i == axis || joined[i] < 0 || part[i] < 0 || joined[i] == part[i];
  if (!fits) {
    fail(Code::kInvalidArgument, "cannot concatenate shapes ", PartialShape(joined), " and ", PartialShape(part),
         " along axis ", axis);
  }
  for (int i = 0; i < part.size(); ++i) {
    if (i != axis && joined[i] < 0) joined[i] = part[i];
  }
  joined[axis] = joined[axis] < 0 || part[axis] < 0 ? kUnknownDim : checked_add(joined[axis], part[axis]);
}

Dims even_split(int64_t total, int count) {
  require(total < 0 || total % count == 0, "cannot split an axis of size ", total, " evenly into ", count, " pieces");
  return Dims::filled(count, total < 0 ? kUnknownDim : total / count);
}

Dims uneven_split(int64_t total, Dims lengths) {
  int64_t* rest = nullptr;
  int64_t sum = 0;
  for (int64_t& length : lengths) {
    require(length >= 0 || (length == -1 && !rest), "of the split sizes ", lengths,
            ", one may be -1 and no other negative");
    if (length < 0) {
      rest = &length;
    } else {
      sum = checked_add(sum, length);
    }
  }
  if (total < 0) return lengths;
  require(rest ? sum <= total : sum == total, "the split sizes ", lengths, " must add up to ", total);
  if (rest) *rest = total - sum;
  return lengths;
}

Dims unstacked_shape(Dims shape, int axis, int count) {
  require(shape[axis] < 0 || shape[axis] == count, "cannot unpack an axis of size ", shape[axis], " into ", count,
          " tensors");
  shape.erase(axis);
  return shape;
}

}  // namespace runnel
