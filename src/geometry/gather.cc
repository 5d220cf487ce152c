#include "geometry/gather.h"

#include "base/error.h"

namespace runnel {
namespace {

bool starts_with(const Dims& shape, const Dims& other, int count) {
  bool matches = shape.size() >= count;
  for (int axis = 0; matches && axis < count; ++axis) {
    matches = shape[axis] < 0 || other[axis] < 0 || shape[axis] == other[axis];
  }
  return matches;
}

}  // namespace

GatherShape gather_shape(const Dims& params, const Dims& indices, std::optional<int64_t> axis, int64_t batch_dims) {
  require(!params.empty(), "params must have rank 1 or more");
  require(batch_dims >= -indices.size() && batch_dims <= indices.size(), "batch_dims ", batch_dims,
          " is out of range for indices of rank ", indices.size());
  const int batch_rank = static_cast<int>(batch_dims < 0 ? batch_dims + indices.size() : batch_dims);
  const int indexed = canonical_axis(axis.value_or(batch_rank), params.size());
  require(batch_rank <= indexed, "batch_dims ", batch_rank, " must not be above axis ", indexed);
  require(starts_with(params, indices, batch_rank), "params of shape ", params, " and indices of shape ", indices,
          " must agree in their ", batch_rank, " batch axes");
  Dims output = params.slice(0, indexed);
  for (int i = 0; i < batch_rank; ++i) output[i] = merge_dims(params[i], indices[i]);
  output.append(indices.slice(batch_rank)).append(params.slice(indexed + 1));
  return {batch_rank, indexed, output};
}

Dims gather_nd_shape(const Dims& params, const Dims& indices) {
  require(!params.empty() && !indices.empty(), "params and indices must have rank 1 or more");
  require(indices.back() <= params.size(), "indices of shape ", indices, " address more axes than params of shape ",
          params, " has");
  return indices.slice(0, indices.size() - 1).append(params.slice(static_cast<int>(indices.back())));
}

Dims trailing_sizes(const Dims& shape, const Dims& leading) {
  require(starts_with(shape, leading, leading.size()), "the data's shape ", shape, " must start with ", leading,
          ", the shape of its indices");
  return shape.slice(leading.size());
}

}  // namespace runnel
