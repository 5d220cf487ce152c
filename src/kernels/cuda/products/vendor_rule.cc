#include "kernels/cuda/products/vendor_rule.h"

namespace runnel::cuda {

bool prefers_cublas(MathMode mode, DType /*dtype*/, const Product& /*product*/, const Epilogue& /*epilogue*/) {
  return mode != MathMode::kPortable;
}

bool prefers_cudnn(MathMode mode, DType dtype, Pass /*pass*/, const ConvolutionShape& shape,
                   const Epilogue& /*epilogue*/) {
  const bool is_depthwise = shape.groups > 1 && shape.groups == shape.input_channels;
  return mode != MathMode::kPortable && !(dtype == DType::kFloat && is_depthwise && !shape.channels_first);
}

}  // namespace runnel::cuda
