// Non-maximum suppression.
#include "geometry/image.h"
#include "graph/op_registry.h"
#include "graph/shape_context.h"

namespace runnel {
namespace {

void suppression_shape(ShapeContext& context) {
  box_count(context.input(0), context.input(1));
  const int64_t limit = context.scalar_int(2).value_or(kUnknownDim);
  const bool is_padded = context.attrs().get_bool_or("pad_to_max_output_size", false);
  for (int output = 0; output < context.output_count(); ++output) {
    const bool is_count = output > 0 && output == context.output_count() - 1;
    context.set_output(output, is_count ? Dims() : Dims{is_padded && limit >= 0 ? limit : kUnknownDim});
  }
}

void overlaps_shape(ShapeContext& context) { context.set_output(0, PartialShape::of_rank(1)); }

void combined_shape(ShapeContext& context) {
  const Dims scores = detection_scores_shape(context.input(0), context.input(1));
  const bool pads_per_class = context.attrs().get_bool("pad_per_class");
  const auto per_class = context.scalar_int(2);
  const auto total = context.scalar_int(3);
  const int64_t capacity = total && (per_class || !pads_per_class)
                               ? detection_capacity(per_class.value_or(1), *total, scores[2], pads_per_class)
                               : kUnknownDim;
  context.set_output(0, Dims{scores[0], capacity, 4});
  context.set_output(1, Dims{scores[0], capacity});
  context.set_output(2, Dims{scores[0], capacity});
  context.set_output(3, Dims{scores[0]});
}

}  // namespace

void register_suppression_ops(OpRegistry& registry) {
  registry.add(
      "NonMaxSuppression(boxes: float, scores: float, max_output_size: int32) -> (selected_indices: int32) "
      "[iou_threshold: float = 0.5]",
      suppression_shape, no_gradient);
  registry.add(
      "NonMaxSuppressionV2(boxes: T, scores: T, max_output_size: int32, iou_threshold: T_threshold) -> "
      "(selected_indices: int32) [T: type in {half, float} = float, T_threshold: type in {half, float} = float]",
      suppression_shape, no_gradient);
  registry.add(
      "NonMaxSuppressionV3(boxes: T, scores: T, max_output_size: int32, iou_threshold: T_threshold, "
      "score_threshold: T_threshold) -> (selected_indices: int32) "
      "[T: type in {half, float} = float, T_threshold: type in {half, float} = float]",
      suppression_shape, no_gradient);
  registry.add(
      "NonMaxSuppressionV4(boxes: T, scores: T, max_output_size: int32, iou_threshold: T_threshold, "
      "score_threshold: T_threshold) -> (selected_indices: int32, valid_outputs: int32) "
      "[T: type in {half, float} = float, T_threshold: type in {half, float} = float, "
      "pad_to_max_output_size: bool = false]",
      suppression_shape, no_gradient);
  registry.add(
      "NonMaxSuppressionV5(boxes: T, scores: T, max_output_size: int32, iou_threshold: T, score_threshold: T, "
      "soft_nms_sigma: T) -> (selected_indices: int32, selected_scores: T, valid_outputs: int32) "
      "[T: type in {half, float} = float, pad_to_max_output_size: bool = false]",
      suppression_shape, no_gradient);
  registry.add(
      "NonMaxSuppressionWithOverlaps(overlaps: float, scores: float, max_output_size: int32, "
      "overlap_threshold: float, score_threshold: float) -> (selected_indices: int32)",
      overlaps_shape, no_gradient);
  registry.add(
      "CombinedNonMaxSuppression(boxes: float, scores: float, max_output_size_per_class: int32, "
      "max_total_size: int32, iou_threshold: float, score_threshold: float) -> "
      "(nmsed_boxes: float, nmsed_scores: float, nmsed_classes: float, valid_detections: int32) "
      "[pad_per_class: bool = false, clip_boxes: bool = true]",
      combined_shape, no_gradient);
}

}  // namespace runnel
