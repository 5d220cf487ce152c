#include "kernels/common/crop.h"

#include "backend/kernel_table.h"
#include "geometry/image.h"
#include "kernels/common/movement.h"
#include "kernels/common/resize.h"

namespace runnel {
namespace {

// Inputs `boxes_input` and the next are the boxes and their images' indices.
Crops checked_crops(KernelContext& context, int boxes_input, const Dims& images, const Dims& size, bool takes_nearest) {
  const TensorView boxes = context.input(boxes_input);
  const TensorView box_images = context.input(boxes_input + 1);
  const Dims shape = cropped_shape(images, boxes.shape(), box_images.shape(), size);
  const Crops crops{boxes.data<float>(),
                    box_images.data<int32_t>(),
                    images[0],
                    images[1],
                    images[2],
                    images[3],
                    shape[0],
                    shape[1],
                    shape[2],
                    takes_nearest};
  device::check_boxes(context, crops);
  return crops;
}

Dims shape_of(const Crops& crops) { return {crops.count, crops.rows, crops.columns, crops.channels}; }

Crops crops_of_gradient(KernelContext& context, int boxes_input, const Dims& images, bool takes_nearest) {
  const Dims gradient = context.input(0).require_rank(4, "the gradient").shape();
  const Crops crops = checked_crops(context, boxes_input, images, gradient.slice(1, 3), takes_nearest);
  require(gradient == shape_of(crops), "the gradient has shape ", gradient, ", but the crops have ", shape_of(crops));
  return crops;
}

struct CropAndResize {
  explicit CropAndResize(const Attrs& attrs)
      : takes_nearest(attrs.get_string("method") == "nearest"), outside(attrs.get_float("extrapolation_value")) {}

  void operator()(KernelContext& context) const {
    const TensorView images = context.input(0);
    const Crops crops =
        checked_crops(context, 1, images.shape(), read_sizes(context.input(3), "crop_size"), takes_nearest);
    const MutableTensorView output = context.allocate_output(0, shape_of(crops));
    if (output.size() > 0) device::crop(context, crops, images, outside, output.data<float>());
  }

  bool takes_nearest;
  float outside;
};

struct CropGradientOfImages {
  explicit CropGradientOfImages(const Attrs& attrs) : takes_nearest(attrs.get_string("method") == "nearest") {}

  void operator()(KernelContext& context) const {
    const Dims shape = read_sizes(context.input(3), "image_size");
    const Crops crops = crops_of_gradient(context, 1, shape, takes_nearest);
    const MutableTensorView output = context.allocate_output(0, shape);
    if (output.size() > 0) device::crop_gradient_of_images(context, crops, context.input(0).data<float>(), output);
  }

  bool takes_nearest;
};

struct CropGradientOfBoxes {
  void operator()(KernelContext& context) const {
    const TensorView images = context.input(1);
    const Crops crops = crops_of_gradient(context, 2, images.shape(), false);
    const MutableTensorView output = context.allocate_output(0, {crops.count, 4});
    if (crops.count == 0 || crops.channels == 0) return device::fill(context, kZeros, output);
    device::crop_gradient_of_boxes(context, crops, context.input(0).data<float>(), images, output.data<float>());
  }
};

}  // namespace

std::string bad_box_image(int64_t image, int64_t images) {
  return cat("a box is in image ", image, ", but there are ", images);
}

std::string bad_box_edge(float edge) { return cat("a box has the coordinate ", edge); }

void register_crop_kernels(KernelTable& table) {
  using FloatingPixelTypes = Types<Half, float, double>;
  using PixelTypes = Join<FloatingPixelTypes, SignedTypes, Types<uint8_t, uint16_t>>;
  table.add_untyped<CropAndResize>("CropAndResize").types(PixelTypes::kSet).host_inputs({3});
  table.add_untyped<CropGradientOfImages>("CropAndResizeGradImage").types(FloatingPixelTypes::kSet).host_inputs({3});
  table.add_untyped<CropGradientOfBoxes>("CropAndResizeGradBoxes").types(PixelTypes::kSet);
}

}  // namespace runnel
