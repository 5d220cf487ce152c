// Resizing and cropping. Each is linear in the images, so the gradient of its gradient op is the op again.
#include "geometry/image.h"
#include "graph/gradient_context.h"
#include "graph/op_registry.h"
#include "graph/shape_context.h"

namespace runnel {
namespace {

void resize_shape(ShapeContext& context) {
  context.set_output(0, resized_shape(context.input(0), context.shape_from(1)));
}

void original_images_shape(ShapeContext& context) { context.set_output(0, context.input(1).with_rank(4)); }

void crop_shape(ShapeContext& context) {
  context.set_output(0, cropped_shape(context.input(0), context.input(1), context.input(2), context.shape_from(3)));
}

void crop_images_gradient_shape(ShapeContext& context) { context.set_output(0, context.shape_from(3).with_rank(4)); }

void crop_boxes_gradient_shape(ShapeContext& context) {
  context.set_output(0, Dims{box_count(context.input(2), context.input(3)), 4});
}

Value height_and_width(Scope& scope, const Value& images) {
  return scope.op("Slice", {scope.shape_of(images), scope.ints({1}), scope.ints({2})});
}

Attrs sampling_attrs(GradientContext& g) { return g.attrs().subset({"align_corners", "half_pixel_centers"}); }

// "ResizeBilinear" and "ResizeBilinearGrad" give each other.
std::string adjoint_of(const std::string& op) {
  return op.ends_with("Grad") ? op.substr(0, op.size() - 4) : op + "Grad";
}

void resize_back(GradientContext& g) {
  const Value resized = g.op(adjoint_of(g.op_type()), {g.grad(), height_and_width(g, g.input(0))}, sampling_attrs(g));
  g.set(0, g.cast(resized, g.input(0).dtype()));
}

void interpolation_gradient(GradientContext& g) {
  const DType dtype = g.input(0).dtype();
  if (!is_floating(dtype)) return;
  // ResizeBicubicGrad has no half types.
  const Value images = dtype == DType::kDouble ? g.input(0) : g.cast(g.input(0), DType::kFloat);
  g.set(0, g.cast(g.op(adjoint_of(g.op_type()), {g.grad(), images}, sampling_attrs(g)), dtype));
}

// There is no op for this one, but resizing an identity matrix reveals an axis's weights.
void resize_area_gradient(GradientContext& g) {
  if (!is_floating(g.input(0).dtype())) return;
  const auto weights = [&](int axis) {
    const Value one = g.scalar_int(1);
    const Value from = g.element(g.shape_of(g.input(0)), axis);
    const Value to = g.element(g.shape_of(g.output()), axis);
    const Value pixels = g.op("Range", {g.scalar_int(0), from, one});
    const Value identity = g.cast(g.op("Equal", {g.reshape(pixels, g.ints({1, -1, 1, 1})), pixels}), DType::kFloat);
    const Value resized = g.op("ResizeArea", {identity, g.op("Pack", {to, one})}, sampling_attrs(g));
    return g.reshape(resized, g.op("Pack", {to, from}));
  };
  const Value rows = g.op("Einsum", {g.grad(), weights(1)}, {{"equation", "bijc,ih->bhjc"}});
  g.set(0, g.cast(g.op("Einsum", {rows, weights(2)}, {{"equation", "bhjc,jw->bhwc"}}), g.input(0).dtype()));
}

// Input 1 is the boxes, and input 2 their images. The nearest pixel stays the same as a box moves a little.
Value boxes_gradient(GradientContext& g, const Value& crops_gradient, const Value& images) {
  if (g.attrs().get_string("method") == "nearest") return g.zeros_like(g.input(1));
  return g.op("CropAndResizeGradBoxes", {crops_gradient, images, g.input(1), g.input(2)});
}

void crop_gradient(GradientContext& g) {
  const Value images = g.input(0);
  if (is_floating(images.dtype())) {
    g.set(0, g.op("CropAndResizeGradImage", {g.grad(), g.input(1), g.input(2), g.shape_of(images)},
                  g.attrs().subset({"T", "method"})));
  }
  if (g.wants(1)) g.set(1, boxes_gradient(g, g.grad(), images));
}

void crop_images_gradient_gradient(GradientContext& g) {
  g.set(0, g.op("CropAndResize", {g.grad(), g.input(1), g.input(2), height_and_width(g, g.input(0))},
                g.attrs().subset({"method"})));
  if (g.wants(1)) g.set(1, boxes_gradient(g, g.input(0), g.grad()));
}

void scale_and_translate_gradient(GradientContext& g) {
  const Value input = g.input(0);
  if (!is_floating(input.dtype())) return;
  const Value target = g.op_type().ends_with("Grad") ? height_and_width(g, input) : g.cast(input, DType::kFloat);
  const Value adjoint = g.op(adjoint_of(g.op_type()), {g.grad(), target, g.input(2), g.input(3)},
                             g.attrs().subset({"kernel_type", "antialias"}));
  g.set(0, g.cast(adjoint, input.dtype()));
}

void warp_shape(ShapeContext& context) {
  context.set_output(0, resized_shape(context.input(0), context.shape_from(2)));
}

}  // namespace

void register_resize_ops(OpRegistry& registry) {
  registry.add(
      "ResizeBilinear|ResizeBicubic(images: T, size: int32) -> (resized_images: float) "
      "[T: type in {floats, index, int8, uint8, int16, uint16}, align_corners: bool = false, "
      "half_pixel_centers: bool = false]",
      resize_shape, interpolation_gradient);
  registry.add(
      "ResizeNearestNeighbor(images: T, size: int32) -> (resized_images: T) "
      "[T: type in {floats, index, int8, uint8, int16, uint16}, align_corners: bool = false, "
      "half_pixel_centers: bool = false]",
      resize_shape, resize_back);
  registry.add(
      "ResizeArea(images: T, size: int32) -> (resized_images: float) "
      "[T: type in {floats, index, int8, uint8, int16, uint16}, align_corners: bool = false]",
      resize_shape, resize_area_gradient);
  registry.add(
      "ResizeBilinearGrad(grads: float, original_image: T) -> (output: T) "
      "[T: type in {floats}, align_corners: bool = false, half_pixel_centers: bool = false]",
      original_images_shape, resize_back);
  registry.add(
      "ResizeBicubicGrad(grads: float, original_image: T) -> (output: T) "
      "[T: type in {float, double}, align_corners: bool = false, half_pixel_centers: bool = false]",
      original_images_shape, resize_back);
  registry.add(
      "ResizeNearestNeighborGrad(grads: T, size: int32) -> (output: T) "
      "[T: type in {floats, uint8, int8, int32}, align_corners: bool = false, half_pixel_centers: bool = false]",
      resize_shape, resize_back);
  registry.add(
      "CropAndResize(image: T, boxes: float, box_ind: int32, crop_size: int32) -> (crops: float) "
      "[T: type in {index, uint8, uint16, int8, int16, half, float, double}, "
      "method: string in {'bilinear', 'nearest'} = 'bilinear', extrapolation_value: float = 0.0]",
      crop_shape, crop_gradient);
  registry.add(
      "CropAndResizeGradImage(grads: float, boxes: float, box_ind: int32, image_size: int32) -> (output: T) "
      "[T: type in {float, half, double}, method: string in {'bilinear', 'nearest'} = 'bilinear']",
      crop_images_gradient_shape, crop_images_gradient_gradient);
  registry.add(
      "CropAndResizeGradBoxes(grads: float, image: T, boxes: float, box_ind: int32) -> (output: float) "
      "[T: type in {index, uint8, uint16, int8, int16, half, float, double}, "
      "method: string in {'bilinear'} = 'bilinear']",
      crop_boxes_gradient_shape);
  registry.add(
      "ScaleAndTranslate(images: T, size: int32, scale: float, translation: float) -> (resized_images: float) [T: "
      "type in {floats, index, int8, uint8, int16, uint16}, kernel_type: string = 'lanczos3', antialias: bool = "
      "true]",
      resize_shape, scale_and_translate_gradient);
  registry.add(
      "ScaleAndTranslateGrad(grads: T, original_image: T, scale: float, translation: float) -> (output: T) [T: type"
      " in {float}, kernel_type: string = 'lanczos3', antialias: bool = true]",
      original_images_shape, scale_and_translate_gradient);
  registry.add(
      "ImageProjectiveTransformV2(images: dtype, transforms: float, output_shape: int32) -> (transformed_images: "
      "dtype) [dtype: type in {floats, index, uint8}, interpolation: string, fill_mode: string = 'CONSTANT']",
      warp_shape);
  registry.add(
      "ImageProjectiveTransformV3(images: dtype, transforms: float, output_shape: int32, fill_value: float) -> "
      "(transformed_images: dtype) [dtype: type in {floats, index, uint8}, interpolation: string, fill_mode: string"
      " = 'CONSTANT']",
      warp_shape);
}

}  // namespace runnel
