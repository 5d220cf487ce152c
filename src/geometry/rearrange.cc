#include "geometry/rearrange.h"

#include "base/error.h"

namespace runnel {
namespace {

int64_t divided_size(int64_t size, int64_t divisor, const char* role) {
  require(size < 0 || size % divisor == 0, role, " ", size, " must be divisible by ", divisor);
  return size < 0 ? kUnknownDim : size / divisor;
}

int64_t block_area(const Dims& shape, const Dims& block, const Dims& margins) {
  require(shape.size() > block.size(), "the input must have rank ", block.size() + 1, " or more, but has rank ",
          shape.size());
  require(margins.size() == 2 * block.size(), "the paddings or crops must have shape [", block.size(), ",2]");
  for (const int64_t size : block) require(size > 0, "the block shape ", block, " must be positive");
  return product_of(block, 0, block.size());
}

}  // namespace

Dims canonical_permutation(Dims order, int rank) {
  require(order.size() == rank, "the permutation ", order, " must have ", rank, " entries, one for each axis");
  Dims uses = Dims::filled(rank, 0);
  for (int64_t& axis : order) {
    axis = canonical_axis(axis, rank);
    require(++uses[axis] == 1, "the permutation ", order, " repeats axis ", axis);
  }
  return order;
}

Dims inverse_permutation(const Dims& permutation) {
  Dims inverse = Dims::filled(permutation.size(), -1);
  for (int i = 0; i < permutation.size(); ++i) {
    const int64_t position = permutation[i];
    require(position >= 0 && position < inverse.size(), position, " is not in [0, ", inverse.size(), ")");
    require(inverse[position] < 0, position, " is repeated in the permutation");
    inverse[position] = i;
  }
  return inverse;
}

int64_t tiled_size(int64_t size, int64_t multiple) {
  require(multiple >= 0, "multiples must not be negative, but one is ", multiple);
  return size < 0 ? kUnknownDim : checked_multiply(size, multiple);
}

int64_t padded_size(int64_t size, int64_t before, int64_t after) {
  require(before >= 0 && after >= 0, "paddings must not be negative, but are ", before, " and ", after);
  return size < 0 ? kUnknownDim : checked_add(size, checked_add(before, after));
}

int64_t cropped_size(int64_t size, int64_t before, int64_t after) {
  const int64_t removed = padded_size(0, before, after);
  require(size < 0 || removed <= size, "cannot remove ", before, " and ", after, " from an axis of size ", size);
  return size < 0 ? kUnknownDim : size - removed;
}

Dims bitcast_shape(Dims shape, int64_t from_width, int64_t to_width) {
  if (from_width > to_width) shape.push_back(from_width / to_width);
  if (from_width < to_width) {
    const int64_t parts = to_width / from_width;
    require(!shape.empty() && (shape.back() < 0 || shape.back() == parts), "the last size of shape ", shape,
            " must be ", parts, ", to make elements of ", to_width, " bytes");
    shape.pop_back();
  }
  return shape;
}

Dims space_to_batch_shape(Dims space, const Dims& block, const Dims& margins) {
  const int64_t area = block_area(space, block, margins);
  space[0] = tiled_size(space[0], area);
  for (int64_t i = 0; i < block.size(); ++i) {
    const int64_t padded = padded_size(space[i + 1], margins[2 * i], margins[2 * i + 1]);
    space[i + 1] = divided_size(padded, block[i], "the padded size");
  }
  return space;
}

Dims batch_to_space_shape(Dims batch, const Dims& block, const Dims& margins) {
  const int64_t area = block_area(batch, block, margins);
  batch[0] = divided_size(batch[0], area, "the batch size");
  for (int64_t i = 0; i < block.size(); ++i) {
    batch[i + 1] = cropped_size(tiled_size(batch[i + 1], block[i]), margins[2 * i], margins[2 * i + 1]);
  }
  return batch;
}

DepthBlocks::DepthBlocks(int64_t block, std::string_view format)
    : block_(block),
      rank_(format == "NCHW_VECT_C" ? 5 : 4),
      height_axis_(format == "NHWC" ? 1 : 2),
      channel_axis_(format == "NHWC" ? 3 : 1) {}

Dims DepthBlocks::depth_shape(Dims space) const {
  space[height_axis_] = divided_size(space[height_axis_], block_, "the height");
  space[height_axis_ + 1] = divided_size(space[height_axis_ + 1], block_, "the width");
  space[channel_axis_] = tiled_size(space[channel_axis_], checked_multiply(block_, block_));
  return space;
}

Dims DepthBlocks::space_shape(Dims depth) const {
  depth[height_axis_] = tiled_size(depth[height_axis_], block_);
  depth[height_axis_ + 1] = tiled_size(depth[height_axis_ + 1], block_);
  depth[channel_axis_] = divided_size(depth[channel_axis_], checked_multiply(block_, block_), "the depth");
  return depth;
}

View DepthBlocks::depth_as_space(const Dims& depth) const {
  const Dims order = depth_order();
  return View::whole(reordered(split_space(depth), order)).permuted(inverse_permutation(order));
}

// The spatial tensor's shape with its height and width each split into (blocks, positions in a block).
Dims DepthBlocks::split_space(const Dims& depth) const {
  Dims split = depth;
  split[channel_axis_] /= block_ * block_;
  split.insert(height_axis_ + 2, block_);
  split.insert(height_axis_ + 1, block_);
  return split;
}

// Moves the two axes of positions in a block to just before the channels.
Dims DepthBlocks::depth_order() const {
  if (channel_axis_ == 3) return {0, 1, 3, 2, 4, 5};
  return Dims{0, 3, 5, 1, 2, 4, 6}.slice(0, rank_ + 2);
}

}  // namespace runnel
