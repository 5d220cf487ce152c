// The usual depthwise convolutions: float, channels last, one output per channel, and a window 3, 5 or 7 wide. They
// have too few terms to repay a padded copy of the image, so a tile lists the pixels that it reads, with zeros for
// those outside, and loads each once for all the outputs that need it. The order of each sum is the usual one.
#pragma once

#include "backend/kernel_context.h"
#include "geometry/convolution.h"

namespace runnel::cpu {

struct Epilogue;

// Returns false, having done nothing, for any other convolution. The output is not empty.
bool convolve_if_depthwise(KernelContext& context, const ConvolutionShape& shape, const float* input,
                           const float* filter, float* output, const Epilogue* epilogue);

}  // namespace runnel::cpu
