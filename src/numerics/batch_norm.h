// What the batch norm ops compute for each channel, on every device. `rows` is the number of elements in a channel.
#pragma once

#include "numerics/lane.h"

namespace runnel::batch_norm {

RUNNEL_INLINE float mean_of(float sum, int64_t rows) { return sum / static_cast<float>(rows); }

// y = (x - mean) * factor + offset
RUNNEL_INLINE float factor(float scale, float variance, float epsilon) {
  return scale / numerics::sqrt(variance + epsilon);
}

RUNNEL_INLINE float unbiased(float variance, int64_t rows) {
  return variance * (rows > 1 ? static_cast<float>(rows) / static_cast<float>(rows - 1) : 1);
}

RUNNEL_INLINE float moving_average(float running, float latest, float weight) {
  return (1 - weight) * running + weight * latest;
}

RUNNEL_INLINE float inverse_deviation(float variance, float epsilon) { return 1 / numerics::sqrt(variance + epsilon); }

// In these two, `product_sum` is the sum of dy * (x - mean), and `inverse` is the inverse deviation.
RUNNEL_INLINE float scale_gradient(float product_sum, float inverse, int64_t rows) {
  return rows > 0 ? product_sum * inverse : 0;
}

// In training, dx = ((x - mean) * slope + dy - the mean of dy) * (scale * inverse).
RUNNEL_INLINE float slope(float product_sum, float inverse, int64_t rows) {
  return -mean_of(product_sum, rows) * inverse * inverse;
}

}  // namespace runnel::batch_norm
