// Computes a convolution or one of its gradients, by the libraries or by our own kernels.
#pragma once

#include "kernels/cuda/products/cudnn.h"
#include "kernels/cuda/products/epilogue.h"

namespace runnel::cuda {

// The operands are as for `convolve_with_cudnn`. Only the forward pass takes an epilogue.
void convolve(KernelContext& context, MathMode mode, Pass pass, const ConvolutionShape& shape, const Operand& a,
              const Operand& b, const MutableTensorView& result, const Epilogue& epilogue = {});

}  // namespace runnel::cuda
