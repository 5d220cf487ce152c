// Sliding windows over one to three spatial axes: data formats, padding and output sizes. Everything here fails with
// INVALID_ARGUMENT on bad input, and takes kUnknownDim for a size, so that shape rules and kernels share it.
#pragma once

#include <array>
#include <string_view>

#include "base/attrs.h"
#include "base/shape.h"

namespace runnel {

inline constexpr int kMaxSpatialRank = 3;

enum class Padding { kValid, kSame, kExplicit };
Padding parse_padding(std::string_view name);

// Output `o` reads, with tap `t`, input `o * stride + t * dilation - pad_before`. The default is an axis of size 1.
struct WindowAxis {
  int64_t input = 1;
  int64_t window = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;  // for SAME, meaningful only if the input and window sizes are known
  int64_t pad_after = 0;
  int64_t output = 1;

  int64_t extent() const { return (window - 1) * dilation + 1; }
  int64_t position(int64_t index, int64_t tap) const { return index * stride + tap * dilation - pad_before; }
};

// Completes `axis`: sets its output size, and its padding unless that is explicit.
WindowAxis resolve_window(WindowAxis axis, Padding padding);

// Where the batch, the channels and the spatial axes stand in a tensor.
struct ImageLayout {
  int spatial_rank = 2;
  bool channels_first = false;

  // From "NHWC", "NCHW", "NDHWC", "NCDHW", "NWC" or "NCW".
  static ImageLayout parse(std::string_view data_format);

  int rank() const { return spatial_rank + 2; }
  int channel_axis() const { return channels_first ? 1 : spatial_rank + 1; }
  int spatial_axis(int index) const { return index + (channels_first ? 2 : 1); }
  Dims spatial_part(const Dims& per_axis) const;
  Dims shape(int64_t batch, const Dims& spatial, int64_t channels) const;
};

// Depth, height and width. With fewer spatial axes the first ones have size 1, so that one loop nest serves all ranks.
using WindowAxes = std::array<WindowAxis, kMaxSpatialRank>;

// How a node slides its window. The lists have one entry per spatial axis.
struct WindowSpec {
  ImageLayout layout;
  Padding padding = Padding::kValid;
  Dims strides;
  Dims dilations;
  Dims pads_before;
  Dims pads_after;

  // Reads `padding` and `strides`, and, where present, `data_format`, `dilations` and `explicit_paddings`. The lists
  // cover every axis of the tensor, and must not stride, dilate or pad the batch or the channels.
  static WindowSpec from_attrs(const Attrs& attrs, int spatial_rank);
  // The same with the strides given, for ops that take them as an input.
  static WindowSpec from_attrs(const Attrs& attrs, int spatial_rank, const Dims& all_strides);

  // `input` is the whole shape of the tensor; `window` has the spatial sizes alone.
  WindowAxes axes(const Dims& input, const Dims& window) const;
  Dims output_shape(int64_t batch, const WindowAxes& axes, int64_t channels) const;
};

}  // namespace runnel
