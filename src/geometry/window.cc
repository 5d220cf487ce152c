#include "geometry/window.h"

#include "base/error.h"

namespace runnel {
namespace {

// The spatial entries of a list whose batch and channel entries must be `neutral`.
Dims spatial_entries(const Dims& list, const ImageLayout& layout, int64_t neutral, const char* name) {
  require(list.size() == layout.rank(), name, " must cover ", layout.rank(), " dimensions, but is ", list);
  require(list[0] == neutral && list[layout.channel_axis()] == neutral, name, " must be ", neutral,
          " in the batch and channel dimensions, but is ", list);
  for (const int64_t entry : list) require(entry >= neutral, name, " must be at least ", neutral, ", but is ", list);
  return layout.spatial_part(list);
}

Dims every_other(const Dims& list, int first) {
  Dims result;
  for (int i = first; i < list.size(); i += 2) result.push_back(list[i]);
  return result;
}

}  // namespace

Padding parse_padding(std::string_view name) {
  if (name == "VALID") return Padding::kValid;
  if (name == "SAME") return Padding::kSame;
  require(name == "EXPLICIT", "unknown padding '", name, "'");
  return Padding::kExplicit;
}

WindowAxis resolve_window(WindowAxis axis, Padding padding) {
  require(axis.stride > 0, "a stride must be positive, but is ", axis.stride);
  require(axis.dilation > 0, "a dilation must be positive, but is ", axis.dilation);
  require(axis.window > 0 || axis.window == kUnknownDim, "a window size must be positive, but is ", axis.window);
  if (padding != Padding::kExplicit) axis.pad_before = axis.pad_after = 0;
  require(axis.pad_before >= 0 && axis.pad_after >= 0, "padding must not be negative");

  axis.output = padding == Padding::kSame && axis.input >= 0 ? ceil_div(axis.input, axis.stride) : kUnknownDim;
  if (axis.input < 0 || axis.window < 0) return axis;
  const int64_t extent = checked_add(checked_multiply(axis.window - 1, axis.dilation), 1);
  if (padding == Padding::kSame) {
    const int64_t missing = checked_add((axis.output - 1) * axis.stride, extent) - axis.input;
    if (missing > 0) {
      axis.pad_before = missing / 2;
      axis.pad_after = missing - axis.pad_before;
    }
    return axis;
  }
  // As in TensorFlow, the division rounds towards zero: a window that is a little too large gives an empty output.
  const int64_t padded = checked_add(axis.input, checked_add(axis.pad_before, axis.pad_after));
  axis.output = checked_add(padded - extent, axis.stride) / axis.stride;
  require(axis.output >= 0, "Computed output size would be negative: a window of extent ", extent,
          " does not fit a padded input of size ", padded);
  return axis;
}

ImageLayout ImageLayout::parse(std::string_view data_format) {
  if (data_format == "NHWC" || data_format == "NCHW") return {2, data_format[1] == 'C'};
  if (data_format == "NDHWC" || data_format == "NCDHW") return {3, data_format[1] == 'C'};
  require(data_format == "NWC" || data_format == "NCW", "unsupported data format '", data_format, "'");
  return {1, data_format[1] == 'C'};
}

Dims ImageLayout::spatial_part(const Dims& per_axis) const {
  return per_axis.slice(spatial_axis(0), spatial_axis(spatial_rank));
}

Dims ImageLayout::shape(int64_t batch, const Dims& spatial, int64_t channels) const {
  Dims result = Dims{batch}.append(spatial);
  result.insert(channel_axis(), channels);
  return result;
}

WindowSpec WindowSpec::from_attrs(const Attrs& attrs, int spatial_rank) {
  return from_attrs(attrs, spatial_rank, attrs.get_ints("strides"));
}

WindowSpec WindowSpec::from_attrs(const Attrs& attrs, int spatial_rank, const Dims& all_strides) {
  const ImageLayout layout{spatial_rank, ImageLayout::parse(attrs.get_string_or("data_format", "NHWC")).channels_first};
  WindowSpec spec{layout, parse_padding(attrs.get_string("padding"))};
  spec.strides = spatial_entries(all_strides, layout, 1, "strides");
  spec.dilations = attrs.has("dilations") ? spatial_entries(attrs.get_ints("dilations"), layout, 1, "dilations")
                                          : Dims::filled(spatial_rank, 1);
  const Dims pads = attrs.has("explicit_paddings") ? attrs.get_ints("explicit_paddings") : Dims();
  if (spec.padding == Padding::kExplicit) {
    require(pads.size() == 2 * layout.rank(), "explicit_paddings must have ", 2 * layout.rank(), " values, but is ",
            pads);
    spec.pads_before = spatial_entries(every_other(pads, 0), layout, 0, "explicit_paddings");
    spec.pads_after = spatial_entries(every_other(pads, 1), layout, 0, "explicit_paddings");
  } else {
    require(pads.empty(), "explicit_paddings must be empty unless the padding is EXPLICIT");
    spec.pads_before = spec.pads_after = Dims::filled(spatial_rank, 0);
  }
  return spec;
}

WindowAxes WindowSpec::axes(const Dims& input, const Dims& window) const {
  require(input.size() == layout.rank(), "the input must have rank ", layout.rank(), ", but has shape ", input);
  require(window.size() == layout.spatial_rank, "the window must have ", layout.spatial_rank, " sizes, but is ",
          window);
  WindowAxes result;
  for (int i = 0; i < layout.spatial_rank; ++i) {
    result[kMaxSpatialRank - layout.spatial_rank + i] = resolve_window(
        {input[layout.spatial_axis(i)], window[i], strides[i], dilations[i], pads_before[i], pads_after[i]}, padding);
  }
  return result;
}

Dims WindowSpec::output_shape(int64_t batch, const WindowAxes& axes, int64_t channels) const {
  Dims spatial;
  for (int i = kMaxSpatialRank - layout.spatial_rank; i < kMaxSpatialRank; ++i) spatial.push_back(axes[i].output);
  return layout.shape(batch, spatial, channels);
}

}  // namespace runnel
