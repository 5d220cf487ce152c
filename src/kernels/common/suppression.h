// What non-maximum suppression reads from its inputs, and how it measures overlap.
#pragma once

#include <algorithm>

#include "backend/kernel_context.h"
#include "base/attrs.h"

namespace runnel {

// From any two opposite corners, as [y, x, y, x].
struct Box {
  RUNNEL_INLINE explicit Box(const float* corners)
      : top(std::min(corners[0], corners[2])),
        left(std::min(corners[1], corners[3])),
        bottom(std::max(corners[0], corners[2])),
        right(std::max(corners[1], corners[3])),
        area((bottom - top) * (right - left)) {}

  RUNNEL_INLINE float intersection_over_union(const Box& other) const {
    const float height = std::min(bottom, other.bottom) - std::max(top, other.top);
    const float width = std::min(right, other.right) - std::max(left, other.left);
    if (height <= 0 || width <= 0) return 0;
    return height * width / (area + other.area - height * width);
  }

  float top;
  float left;
  float bottom;
  float right;
  float area;
};

struct SuppressionRule {
  int64_t limit;
  float overlap_threshold;
  float score_threshold;
  float sigma = 0;  // if positive, overlap lowers a score by a Gaussian and nothing is dropped outright
};

// Readers of host memory.
float read_float(const TensorView& input, std::string_view role);
int64_t read_limit(const TensorView& input);

float checked_iou_threshold(float threshold);
void require_few_enough_boxes(int64_t count);

// Each version of NonMaxSuppression adds inputs or outputs to the one before.
class SuppressionKernel {
 public:
  explicit SuppressionKernel(const Attrs& attrs);

 protected:
  // From the inputs after the boxes and the scores.
  SuppressionRule rule_of(const KernelContext& context) const;
  bool pads() const { return pads_; }

 private:
  float fixed_threshold_;
  bool pads_;
};

}  // namespace runnel
