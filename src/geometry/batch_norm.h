// The shapes of the fused batch norm ops.
#pragma once

#include "geometry/window.h"

namespace runnel {

struct BatchNormSpec {
  explicit BatchNormSpec(const Attrs& attrs);

  // The number of channels of `x`, or kUnknownDim. Fails if its rank does not suit the data format.
  int64_t channels_of(const PartialShape& x) const;
  // What is known of that number after seeing a per-channel input. Fails if it is not a vector of that length.
  static int64_t merge_channels(int64_t channels, const PartialShape& vector, const char* role);
  static void check_backprop(const Dims& y_backprop, const Dims& x);
  // Training that replaces the running statistics outright never reads them, and they may be empty.
  bool reads_running_statistics() const { return !is_training || average_factor != 1; }

  ImageLayout layout;
  bool is_training;
  float epsilon;
  float average_factor;
};

}  // namespace runnel
