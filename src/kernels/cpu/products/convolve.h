// Convolutions of any rank, format and grouping, as contractions. The terms of a sum are, outermost first:
// - for an output: the filter's taps (depth, height, width), then the group's input channels;
// - for an input's gradient: the taps whose stride can land on that input, then the group's output channels;
// - for a filter's gradient: the images, then the output positions (depth, height, width).
// A position outside the image is a term like any other, with the value +0. So padding a convolution gives the bits
// of convolving a padded image, and every sum of one output or filter gradient has the same length.
#pragma once

#include "geometry/convolution.h"
#include "kernels/cpu/products/contraction.h"

namespace runnel::cpu {

// The tensors have the working dtype `dtype`, and the result is not empty.
struct Convolution {
  void forward(const void* input, const Factor& filter, void* output, const Epilogue* epilogue) const;
  void input_gradient(const Factor& filter, const void* output_gradient, void* result) const;
  void filter_gradient(const void* input, const void* output_gradient, void* result) const;

  KernelContext& context;
  DType dtype;
  const ConvolutionShape& shape;
};

}  // namespace runnel::cpu
