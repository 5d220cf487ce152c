// Float convolutions with so few output channels that they would leave most lanes of a vector empty. The lanes hold
// neighbouring pixels instead: each task turns a band of the image into one plane per channel, and sums at every
// position of the band, keeping the sums that are outputs. The order of each sum is the usual one.
#pragma once

#include "kernels/cpu/products/contraction.h"

namespace runnel::cpu {

struct NarrowConvolution {
  static constexpr int64_t kMaxOutputs = 6;

  // Whether this way is expected to be the faster.
  bool is_worthwhile() const;
  void run(KernelContext& context, const float* filter, float* result) const;

  const PaddedImage& image;
  const Axes& positions;  // through the image as `a`, and the result
  const Axes& terms;      // through the image as `a`, and the filter as `b`
  Axis outputs;           // through the filter and the result
};

}  // namespace runnel::cpu
