#include "kernels/cuda/products/vendor_rule.h"

#include <algorithm>

namespace runnel::cuda {
namespace {

// For these the library has a way to the filter's gradient that is up to twice as fast as a direct sum.
bool is_wide_three_by_three(const ConvolutionShape& shape) {
  constexpr int64_t kMinChannels = 128;
  constexpr int64_t kMinResults = 1 << 20;
  const auto is_dense_three = [](const WindowAxis& axis) {
    return axis.window == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  return shape.output.size() == 4 && shape.groups == 1 && is_dense_three(shape.axes[1]) &&
         is_dense_three(shape.axes[2]) && std::min(shape.input_channels, shape.output_channels) >= kMinChannels &&
         element_count(shape.output) >= kMinResults;
}

}  // namespace

bool prefers_cublas(MathMode mode, DType dtype, const Product& product, const Epilogue& epilogue) {
  if (mode == MathMode::kPortable) return false;
  // The library adds a bias itself. Any other stage costs a pass over the result, which only long sums make up for.
  if (dtype != DType::kFloat || epilogue.count == (epilogue.leading_bias() ? 1 : 0)) return true;
  constexpr int64_t kMinWork = 1 << 24;
  const int64_t min_terms = mode == MathMode::kTf32 ? 96 : 320;
  const int64_t terms = product.inner.count();
  return terms >= min_terms && product.outer.count() >= kMinWork / terms;
}

bool prefers_cudnn(MathMode mode, DType dtype, Pass pass, const ConvolutionShape& shape) {
  if (mode == MathMode::kPortable) return false;
  if (dtype != DType::kFloat || shape.channels_first) return true;
  const bool is_depthwise = shape.groups > 1 && shape.groups == shape.input_channels;
  if (is_depthwise) return pass == Pass::kFilterGradient;
  constexpr int64_t kMinTensorCoreChannels = 8;
  if (mode == MathMode::kTf32) return shape.input_channels >= kMinTensorCoreChannels;
  return pass == Pass::kFilterGradient && is_wide_three_by_three(shape);
}

}  // namespace runnel::cuda
