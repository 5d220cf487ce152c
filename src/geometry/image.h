// The shapes of resized and cropped images, which are [batch, height, width, channels]. Unknown sizes pass through.
#pragma once

#include "base/shape.h"

namespace runnel {

// `size` is the new [height, width]. Fails if that, or the old one, has no pixels.
Dims resized_shape(const PartialShape& images, const PartialShape& size);

// The number of [y1, x1, y2, x2] boxes, each of which has one element of `per_box`.
int64_t box_count(const PartialShape& boxes, const PartialShape& per_box);

Dims cropped_shape(const PartialShape& images, const PartialShape& boxes, const PartialShape& box_images,
                   const PartialShape& size);

// [batch, boxes, classes], from boxes of [batch, boxes, 1 or classes, 4] and their scores.
Dims detection_scores_shape(const PartialShape& boxes, const PartialShape& scores);

// The length of each image's list of detections. The limits are positive.
int64_t detection_capacity(int64_t per_class_limit, int64_t total_limit, int64_t classes, bool pads_per_class);

}  // namespace runnel
