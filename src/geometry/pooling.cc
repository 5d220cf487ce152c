#include "geometry/pooling.h"

#include "base/error.h"

namespace runnel {
namespace {

bool mentions(std::string_view op, std::string_view word) { return op.find(word) != std::string_view::npos; }

void require_window_list(const Dims& list, int rank, const char* name) {
  require(list.size() == rank, name, " must cover ", rank, " dimensions, but is ", list);
  for (const int64_t entry : list) {
    require(entry > 0 && entry <= INT32_MAX, name, " must hold positive 32-bit integers, but is ", list);
  }
  require(list[0] == 1, "pooling across the batch is not supported, but ", name, " is ", list);
}

// The kernels rely on every window holding an input.
PoolAxis<int64_t> to_pool_axis(const WindowAxis& axis) {
  require(axis.input == 0 || (axis.pad_before < axis.window && axis.pad_after < axis.window),
          "padding must be smaller than the window, but is ", axis.pad_before, " and ", axis.pad_after,
          " for a window of ", axis.window);
  require(axis.input != 0 || axis.output == 0, "a window would hold nothing but padding");
  return {axis.input, axis.output, axis.window, axis.stride, axis.pad_before};
}

}  // namespace

void Pooling::require_input_shape(const Dims& shape, std::string_view role) const {
  require(shape == input_shape, role, " must have the input's shape ", input_shape, ", but has ", shape);
}

void Pooling::require_output_shape(const Dims& shape, std::string_view role) const {
  require(shape == output_shape, role, " must have the pooled shape ", output_shape, ", but has ", shape);
}

ArgmaxCoding::ArgmaxCoding(const Pooling& pooling, bool include_batch, DType dtype)
    : windows_(pooling.windows), channels_(pooling.channels), include_batch_(include_batch) {
  const int64_t indices = (include_batch ? pooling.images : 1) * windows_.input().pixels() * channels_;
  require(dtype == DType::kInt64 || indices - 1 <= INT32_MAX, "an argmax of ", dtype, " cannot index shape ",
          pooling.input_shape);
}

std::string ArgmaxCoding::describe_stray(int64_t element, int64_t index) {
  return cat("argmax[", element, "] = ", index, " is not in that element's window");
}

PoolSpec::PoolSpec(std::string_view op, Attrs attrs)
    : attrs_(std::move(attrs)),
      layout_(ImageLayout::parse(attrs_.get_string_or("data_format", "NHWC"))),
      may_pool_channels_(mentions(op, "Max") && !mentions(op, "Argmax") && layout_.spatial_rank == 2) {}

Pooling PoolSpec::lay_out(const Dims& input, const Dims& ksize, const Dims& strides) const {
  require(input.size() == rank(), "the input must have rank ", rank(), ", but has shape ", input);
  require_window_list(ksize, rank(), "ksize");
  require_window_list(strides, rank(), "strides");
  if (ksize[layout_.channel_axis()] != 1) return lay_out_across_channels(input, ksize, strides);

  const WindowSpec spec = WindowSpec::from_attrs(attrs_, layout_.spatial_rank, strides);
  const WindowAxes axes = spec.axes(input, layout_.spatial_part(ksize));
  return {.input_shape = input,
          .output_shape = spec.output_shape(input[0], axes, input[layout_.channel_axis()]),
          .windows = {to_pool_axis(axes[0]), to_pool_axis(axes[1]), to_pool_axis(axes[2])}};
}

Pooling PoolSpec::lay_out_across_channels(const Dims& input, const Dims& ksize, const Dims& strides) const {
  const int axis = layout_.channel_axis();
  require(may_pool_channels_, "this op does not pool across channels, but ksize is ", ksize);
  require(layout_.spatial_part(ksize) == Dims{1, 1}, "cannot pool across both space and channels, but ksize is ",
          ksize);
  require(ksize == strides, "pooling across channels needs strides equal to ksize ", ksize, ", but they are ", strides);
  require(attrs_.get_string("padding") != "EXPLICIT", "pooling across channels takes no explicit padding");
  Pooling pooling{input, input};
  if (input[axis] != kUnknownDim) {
    require(input[axis] % ksize[axis] == 0, "a window of ", ksize[axis], " does not divide ", input[axis], " channels");
    pooling.output_shape[axis] /= ksize[axis];
  }
  pooling.windows.x = {input[axis], pooling.output_shape[axis], ksize[axis], ksize[axis]};
  return pooling;
}

Dims PoolSpec::output_shape(const Dims& input, const Dims& ksize, const Dims& strides) const {
  return lay_out(input, ksize, strides).output_shape;
}

Pooling PoolSpec::resolve(const Dims& input, const Dims& ksize, const Dims& strides) const {
  const int64_t elements = element_count(input);
  Pooling pooling = lay_out(input, ksize, strides);
  if (elements == 0) return {pooling.input_shape, pooling.output_shape};

  const int64_t pixels = pooling.windows.input().pixels();
  if (pixels > INT32_MAX) fail(Code::kUnimplemented, "cannot pool images of 2^31 pixels or more, as in shape ", input);
  const int axis = layout_.channel_axis();
  const int last_pooled_axis = ksize[axis] != 1 ? axis : layout_.spatial_axis(layout_.spatial_rank - 1);
  pooling.channels = element_count(input.slice(last_pooled_axis + 1));
  pooling.images = elements / pixels / pooling.channels;
  return pooling;
}

}  // namespace runnel
