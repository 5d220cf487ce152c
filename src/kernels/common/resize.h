// Resizing images, which are input 0, and carrying gradients back.
#pragma once

#include "backend/kernel_context.h"
#include "numerics/sampling.h"

namespace runnel {

using ResizedTypes = Join<FloatTypes, SignedTypes, Types<uint8_t, uint16_t>>;
using NearestGradientTypes = Join<FloatTypes, Types<uint8_t, int8_t, int32_t>>;

// An input that lists sizes, none of which is negative.
Dims read_sizes(const TensorView& input, std::string_view role);
// Of an op whose inputs are the images and their new size.
Dims requested_shape(const KernelContext& context);
// Of a gradient op, whose inputs are the gradient and the original images.
Dims original_shape(const KernelContext& context);

// Always from the original images to the resized ones.
struct Resizing {
  ResizedAxis rows;
  ResizedAxis columns;
};

// No output here is empty.
namespace device {

void pick_nearest(KernelContext& context, const Resizing& resizing, const MutableTensorView& output);
// Its gradient. It only adds, row by row, so doubles and integers stay exact.
void sum_nearest(KernelContext& context, const Resizing& resizing, const MutableTensorView& output);

// Bilinearly: between columns, and then between rows.
void interpolate(KernelContext& context, const Resizing& resizing, const MutableTensorView& output);

// Weighted sums in float, first over rows and then over columns.
void weigh_taps(KernelContext& context, const Resizing& resizing, Filter filter, const MutableTensorView& output);
// The same with each source gathering, in their order, from the pixels whose tap it is.
void weigh_taps_back(KernelContext& context, const Resizing& resizing, Filter filter, const MutableTensorView& output);

}  // namespace device

}  // namespace runnel
