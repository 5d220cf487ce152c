#include "kernels/common/resize.h"

#include "backend/kernel_table.h"
#include "geometry/image.h"

namespace runnel {
namespace {

class ResizeKernel {
 public:
  ResizeKernel(const Attrs& attrs, Filter filter)
      : filter_(filter),
        aligns_corners_(attrs.get_bool("align_corners")),
        centres_pixels_(attrs.get_bool_or("half_pixel_centers", false)) {
    require(!(aligns_corners_ && centres_pixels_), "align_corners and half_pixel_centers cannot both be true");
  }

 protected:
  Resizing between(const TensorView& original, const TensorView& resized) const {
    const auto along = [&](int axis) {
      return ResizedAxis(original.dim(axis), resized.dim(axis), aligns_corners_, centres_pixels_);
    };
    return {along(1), along(2)};
  }

  Filter filter_;

 private:
  bool aligns_corners_;
  bool centres_pixels_;
};

struct Resize : ResizeKernel {
  using ResizeKernel::ResizeKernel;

  void operator()(KernelContext& context) const {
    const TensorView input = context.input(0);
    const Dims shape = requested_shape(context);
    if (filter_ == Filter::kBilinear && input.dtype() == DType::kFloat && shape == input.shape()) {
      return context.forward_input(0, 0, shape);
    }
    const MutableTensorView output = context.allocate_output(0, shape);
    if (output.size() == 0) return;
    const Resizing resizing = between(input, output);
    if (filter_ == Filter::kNearest) return device::pick_nearest(context, resizing, output);
    if (filter_ == Filter::kBilinear) return device::interpolate(context, resizing, output);
    device::weigh_taps(context, resizing, filter_, output);
  }
};

struct ResizeGradient : ResizeKernel {
  using ResizeKernel::ResizeKernel;

  void operator()(KernelContext& context) const {
    const bool is_nearest = filter_ == Filter::kNearest;
    const MutableTensorView output =
        context.allocate_output(0, is_nearest ? requested_shape(context) : original_shape(context));
    if (output.size() == 0) return;
    const Resizing resizing = between(output, context.input(0));
    if (is_nearest) return device::sum_nearest(context, resizing, output);
    device::weigh_taps_back(context, resizing, filter_, output);
  }
};

}  // namespace

Dims read_sizes(const TensorView& input, std::string_view role) {
  Dims sizes = input.require_rank(1, role).to_ints();
  for (const int64_t size : sizes) require(size >= 0, role, " must not be negative, but is ", sizes);
  return sizes;
}

Dims requested_shape(const KernelContext& context) {
  return resized_shape(context.input(0).shape(), read_sizes(context.input(1), "the size"));
}

Dims original_shape(const KernelContext& context) {
  const TensorView gradient = context.input(0);
  Dims shape = context.input(1).require_rank(4, "the original images").shape();
  require(resized_shape(gradient.shape(), shape.slice(1, 3)) == shape, "a gradient of shape ", gradient.shape(),
          " does not go with images of shape ", shape);
  return shape;
}

void register_resize_kernels(KernelTable& table) {
  const auto add_resize = [&](const char* op, Filter filter) {
    table.add_untyped<Resize>(op, filter).types(ResizedTypes::kSet).host_inputs({1});
  };
  add_resize("ResizeNearestNeighbor", Filter::kNearest);
  add_resize("ResizeBilinear", Filter::kBilinear);
  add_resize("ResizeBicubic", Filter::kBicubic);
  add_resize("ResizeArea", Filter::kArea);
  table.add_untyped<ResizeGradient>("ResizeNearestNeighborGrad", Filter::kNearest)
      .types(NearestGradientTypes::kSet)
      .host_inputs({1});
  table.add_untyped<ResizeGradient>("ResizeBilinearGrad", Filter::kBilinear).types(FloatTypes::kSet);
  table.add_untyped<ResizeGradient>("ResizeBicubicGrad", Filter::kBicubic).types(DType::kFloat | DType::kDouble);
}

}  // namespace runnel
