#include "geometry/image.h"

#include "base/error.h"

namespace runnel {
namespace {

Dims sizes_of(const PartialShape& shape, int rank, const char* role) {
  require(!shape.has_rank() || shape.rank() == rank, role, " must have rank ", rank, ", but the shape is ", shape);
  return shape.with_rank(rank).dims();
}

void require_corners(const Dims& boxes) {
  require(boxes.back() < 0 || boxes.back() == 4, "a box has 4 coordinates, but the boxes have shape ",
          PartialShape(boxes));
}

}  // namespace

Dims resized_shape(const PartialShape& images, const PartialShape& size) {
  const Dims old = sizes_of(images, 4, "the images");
  require(!size.has_rank() || size.rank() == 2, "the size must be a height and a width, but is ", size);
  require(old[1] != 0 && old[2] != 0, "images of shape ", images, " have no pixels");
  require(size.dim(0) != 0 && size.dim(1) != 0, "the size must be positive, but is ", size);
  return {old[0], size.dim(0), size.dim(1), old[3]};
}

int64_t box_count(const PartialShape& boxes, const PartialShape& per_box) {
  const Dims sizes = sizes_of(boxes, 2, "the boxes");
  require_corners(sizes);
  require(per_box.is_compatible_with(Dims{sizes[0]}), "boxes of shape ", boxes, " need one value each, but got shape ",
          per_box);
  return merge_dims(sizes[0], per_box.dim(0));
}

Dims cropped_shape(const PartialShape& images, const PartialShape& boxes, const PartialShape& box_images,
                   const PartialShape& size) {
  Dims crops = resized_shape(images, size);
  crops[0] = box_count(boxes, box_images);
  return crops;
}

Dims detection_scores_shape(const PartialShape& boxes, const PartialShape& scores) {
  Dims sizes = sizes_of(boxes, 4, "the boxes");
  require_corners(sizes);
  sizes.pop_back();
  if (sizes.back() == 1) sizes.back() = kUnknownDim;  // one box for all classes
  require(scores.is_compatible_with(sizes), "boxes of shape ", boxes, " do not go with scores of shape ", scores);
  return scores.merged_with(sizes).dims();
}

int64_t detection_capacity(int64_t per_class_limit, int64_t total_limit, int64_t classes, bool pads_per_class) {
  require(per_class_limit > 0 && total_limit > 0,
          "max_output_size_per_class and max_total_size must be positive, but are ", per_class_limit, " and ",
          total_limit);
  if (!pads_per_class) return total_limit;
  if (classes < 0) return kUnknownDim;
  return classes <= total_limit / per_class_limit ? classes * per_class_limit : total_limit;
}

}  // namespace runnel
