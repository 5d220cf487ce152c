// Computes convolutions, in the order that geometry/correlation.h lays down.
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
