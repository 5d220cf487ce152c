// Convolutions by cuDNN's graph API, with the first engine that its heuristics name and that repeats exactly.
#pragma once

#include "geometry/convolution.h"
#include "kernels/cuda/products/operands.h"

namespace runnel::cuda {

enum class Pass { kForward, kInputGradient, kFilterGradient };

enum class CudnnUse {
  kNone,
  kTensorCores,  // any engine
  kFullFloat,    // none with tensor cores, which would round to TF32
  kWinograd,     // of those, only Winograd's method: it needs channels first, so images with them last are transposed
};

// `a` is the input, or for its gradient the output's gradient. `b` is the filter, which is the kernel's input 1, or
// for its gradient the output's gradient. Returns false, having done nothing, if the library is absent or has no
// suitable engine.
bool convolve_with_cudnn(KernelContext& context, CudnnUse use, Pass pass, const ConvolutionShape& shape,
                         const Addresses& tensors);

}  // namespace runnel::cuda
