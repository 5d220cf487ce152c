// The shapes of convolutions and their backprop ops. Sizes may be kUnknownDim; misfits fail with INVALID_ARGUMENT.
#pragma once

#include "geometry/window.h"

namespace runnel {

// A depthwise convolution is described as one with a group per input channel: the filters have the same layout.
struct ConvolutionShape {
  bool channels_first;
  int64_t batch;
  int64_t groups;
  int64_t input_channels;  // of all groups together
  int64_t output_channels;
  WindowAxes axes;
  Dims output;
};

class ConvolutionSpec {
 public:
  // The op's name tells the number of spatial axes, and whether it is depthwise.
  ConvolutionSpec(std::string_view op, const Attrs& attrs);

  const ImageLayout& layout() const { return window_.layout; }

  ConvolutionShape resolve(const Dims& input, const Dims& filter) const;
  // The same, for a backprop op: it also checks the gradient that arrives.
  ConvolutionShape resolve(const Dims& input, const Dims& filter, const Dims& out_backprop) const;

  // The input's shape from an `input_sizes` that may hold the spatial sizes alone.
  Dims complete_input_sizes(const Dims& sizes, const Dims& filter, const Dims& out_backprop) const;

 private:
  void require_rank(const Dims& shape, const char* role) const;

  WindowSpec window_;
  bool depthwise_;
};

}  // namespace runnel
