#include "geometry/correlation.h"

#include <algorithm>
#include <numeric>

namespace runnel {
namespace {

using Sizes = std::array<int64_t, kMaxSpatialRank>;

// The three tensors of a convolution.
struct Layout {
  explicit Layout(const ConvolutionShape& shape) {
    const auto image = [&](int64_t WindowAxis::*size, int64_t channels) {
      const Sizes sizes{shape.axes[0].*size, shape.axes[1].*size, shape.axes[2].*size};
      return ImageShape{shape.batch, sizes, channels, ImageStrides::of(sizes, channels, shape.channels_first)};
    };
    input = image(&WindowAxis::input, shape.input_channels);
    output = image(&WindowAxis::output, shape.output_channels);
    group_inputs = shape.input_channels / shape.groups;
    group_outputs = shape.output_channels / shape.groups;
    int64_t stride = group_inputs * shape.output_channels;
    for (int i = kMaxSpatialRank - 1; i >= 0; --i) {
      filter_strides[i] = stride;
      stride *= shape.axes[i].window;
    }
  }

  ImageShape input;
  ImageShape output;
  int64_t group_inputs;
  int64_t group_outputs;
  Sizes filter_strides;
};

// The inputs at `first`, `first + stride` and so on are all reached by the same taps, so their gradients form a
// convolution of stride 1 over the output's gradient.
struct Phase {
  Phase(const WindowAxis& axis, int64_t first) : first_input(first) {
    const int64_t common = std::gcd(axis.stride, axis.dilation);
    const auto distance = [&] { return first + axis.pad_before - first_tap * axis.dilation; };
    while (first_tap < axis.window && distance() % axis.stride != 0) ++first_tap;
    const int64_t taps = ceil_div(axis.window - first_tap, axis.stride / common);
    if (taps > 1) tap_spacing = axis.stride / common;
    if (taps == 0) first_tap = 0;
    sweep = {ceil_div(axis.input - first, axis.stride), 1, taps, -axis.dilation / common, distance() / axis.stride};
    if (sweep.positions > 1) input_spacing = axis.stride;
  }

  int64_t first_input = 0;
  int64_t input_spacing = 1;
  int64_t first_tap = 0;
  int64_t tap_spacing = 1;
  Sweep sweep{};
};

Correlation phase_correlation(const ConvolutionShape& shape, const Layout& layout,
                              const std::array<Phase, kMaxSpatialRank>& phases) {
  const ImageStrides& strides = layout.input.strides;
  Correlation correlation{
      .image = layout.output,
      .result_batch_stride = strides.batch,
      .groups = {shape.groups, layout.group_outputs, layout.group_outputs, layout.group_inputs * strides.channel},
      .inputs = {layout.group_outputs, 1, 1, 0},
      .outputs = {layout.group_inputs, 0, layout.output.channels, strides.channel}};
  for (int i = 0; i < kMaxSpatialRank; ++i) {
    correlation.sweeps[i] = phases[i].sweep;
    correlation.tap_strides[i] = phases[i].tap_spacing * layout.filter_strides[i];
    correlation.result_strides[i] = phases[i].input_spacing * strides.spatial[i];
    correlation.start.b += phases[i].first_tap * layout.filter_strides[i];
    correlation.start.c += phases[i].first_input * strides.spatial[i];
  }
  return correlation;
}

}  // namespace

ImageStrides ImageStrides::of(const std::array<int64_t, kMaxSpatialRank>& sizes, int64_t channels,
                              bool channels_first) {
  const int64_t pixel = channels_first ? 1 : channels;
  const int64_t pixels = sizes[0] * sizes[1] * sizes[2];
  return {pixels * channels, {sizes[1] * sizes[2] * pixel, sizes[2] * pixel, pixel}, channels_first ? pixels : 1};
}

Correlation Correlation::forward(const ConvolutionShape& shape) {
  const Layout layout(shape);
  const ImageStrides& strides = layout.output.strides;
  Correlation correlation{
      .image = layout.input,
      .tap_strides = layout.filter_strides,
      .result_strides = strides.spatial,
      .result_batch_stride = strides.batch,
      .groups = {shape.groups, layout.group_inputs, layout.group_outputs, layout.group_outputs * strides.channel},
      .inputs = {layout.group_inputs, 1, shape.output_channels, 0},
      .outputs = {layout.group_outputs, 0, 1, strides.channel}};
  for (int i = 0; i < kMaxSpatialRank; ++i) {
    const WindowAxis& axis = shape.axes[i];
    correlation.sweeps[i] = {axis.output, axis.stride, axis.window, axis.dilation, -axis.pad_before};
  }
  return correlation;
}

void Correlation::for_each_input_gradient_phase(const ConvolutionShape& shape,
                                                const std::function<void(const Correlation&)>& visit) {
  const Layout layout(shape);
  const WindowAxes& axes = shape.axes;
  const auto phase_count = [&](int i) { return std::min(axes[i].stride, axes[i].input); };
  for (int64_t z = 0; z < phase_count(0); ++z) {
    for (int64_t y = 0; y < phase_count(1); ++y) {
      for (int64_t x = 0; x < phase_count(2); ++x) {
        visit(phase_correlation(shape, layout, {Phase(axes[0], z), Phase(axes[1], y), Phase(axes[2], x)}));
      }
    }
  }
}

}  // namespace runnel
