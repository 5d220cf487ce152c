// Convolutions of any rank, format and grouping, as contractions. The terms of a sum are, outermost first:
// - for an output: the filter's taps (depth, height, width), then the group's input channels;
// - for an input's gradient: the taps whose stride can land on that input, then the group's output channels;
// - for a filter's gradient: the images, then the output positions (depth, height, width).
// A position outside the image is a term like any other, with the value +0. So padding a convolution gives the bits
// of convolving a padded image, and every sum of one output or filter gradient has the same length.
#pragma once

#include <functional>

#include "geometry/axes.h"
#include "geometry/convolution.h"

namespace runnel {

// Where the elements of a batch of images stand.
struct ImageStrides {
  int64_t batch;
  std::array<int64_t, kMaxSpatialRank> spatial;
  int64_t channel;

  static ImageStrides of(const std::array<int64_t, kMaxSpatialRank>& sizes, int64_t channels, bool channels_first);
};

struct ImageShape {
  int64_t batch;
  std::array<int64_t, kMaxSpatialRank> sizes;
  int64_t channels;
  ImageStrides strides;
};

// Along one axis, position `p` reads with tap `t` the element at `origin + p * stride + t * tap_step`.
struct Sweep {
  int64_t positions;
  int64_t stride;
  int64_t taps;
  int64_t tap_step;
  int64_t origin;
};
using Sweeps = std::array<Sweep, kMaxSpatialRank>;

// A filter `b` swept over an image `a`: a convolution, or one phase of its input's gradient. A filter's gradient has
// the loops of the convolution, with the roles of the filter and the result exchanged.
struct Correlation {
  static Correlation forward(const ConvolutionShape& shape);
  // The phases' results interleave to form the gradient. Their image is the output's gradient.
  static void for_each_input_gradient_phase(const ConvolutionShape& shape,
                                            const std::function<void(const Correlation&)>& visit);

  ImageShape image;
  Sweeps sweeps;
  std::array<int64_t, kMaxSpatialRank> tap_strides;  // in the filter
  std::array<int64_t, kMaxSpatialRank> result_strides;
  int64_t result_batch_stride;
  // The strides of these three in the image count channels, not elements.
  Axis groups;
  Axis inputs;  // the channels of one group, in the image and in the result
  Axis outputs;
  Offsets start;  // of the first tap and the first result
};

}  // namespace runnel
