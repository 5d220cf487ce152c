// The arithmetic of transposing, tiling and padding, and of moving blocks of space to the batch or the depth.
// Sizes may be kUnknownDim; bad requests fail with INVALID_ARGUMENT.
#pragma once

#include <string_view>

#include "geometry/view.h"

namespace runnel {

// `order` with negative axes counted from the end. It must name each of `rank` axes once.
Dims canonical_permutation(Dims order, int rank);
Dims inverse_permutation(const Dims& permutation);

int64_t tiled_size(int64_t size, int64_t multiple);
int64_t padded_size(int64_t size, int64_t before, int64_t after);
int64_t cropped_size(int64_t size, int64_t before, int64_t after);

// The shape of the same bytes, read as elements of another width.
Dims bitcast_shape(Dims shape, int64_t from_width, int64_t to_width);

// `margins` holds a before and an after for each axis of `block`; those axes follow the batch axis.
Dims space_to_batch_shape(Dims space, const Dims& block, const Dims& margins);
Dims batch_to_space_shape(Dims batch, const Dims& block, const Dims& margins);

// SpaceToDepth and DepthToSpace for one block size and data format.
class DepthBlocks {
 public:
  DepthBlocks(int64_t block, std::string_view format);

  int rank() const { return rank_; }
  Dims depth_shape(Dims space) const;
  Dims space_shape(Dims depth) const;
  // The input, seen in the order of the output's elements. Both take the shape that has the blocks in its depth.
  View space_as_depth(const Dims& depth) const { return View::whole(split_space(depth)).permuted(depth_order()); }
  View depth_as_space(const Dims& depth) const;

 private:
  Dims split_space(const Dims& depth) const;
  Dims depth_order() const;

  int64_t block_;
  int rank_;
  int height_axis_;
  int channel_axis_;
};

}  // namespace runnel
