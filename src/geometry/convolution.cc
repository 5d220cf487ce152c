#include "geometry/convolution.h"

#include "base/error.h"

namespace runnel {

ConvolutionSpec::ConvolutionSpec(std::string_view op, const Attrs& attrs)
    : window_(WindowSpec::from_attrs(attrs, op.starts_with("Conv3D") ? 3 : 2)),
      depthwise_(op.find("Depthwise") != std::string_view::npos) {
  require(attrs.get_string_or("filter_format", "HWIO") == "HWIO", "only the filter format HWIO is supported");
}

void ConvolutionSpec::require_rank(const Dims& shape, const char* role) const {
  require(shape.size() == layout().rank(), role, " must have rank ", layout().rank(), ", but has shape ", shape);
}

ConvolutionShape ConvolutionSpec::resolve(const Dims& input, const Dims& filter) const {
  require_rank(input, "input");
  require_rank(filter, "filter");
  const int64_t filter_depth = filter[layout().spatial_rank];
  ConvolutionShape shape{layout().channels_first, input[0], kUnknownDim, input[layout().channel_axis()], filter.back()};
  if (depthwise_) {
    require(shape.input_channels == filter_depth || shape.input_channels < 0 || filter_depth < 0,
            "input and filter must have the same depth: ", shape.input_channels, " vs ", filter_depth);
    shape.groups = merge_dims(shape.input_channels, filter_depth);
    const bool is_known = shape.groups >= 0 && filter.back() >= 0;
    shape.output_channels = is_known ? checked_multiply(shape.groups, filter.back()) : kUnknownDim;
  } else if (shape.input_channels == 0 && filter_depth == 0) {
    shape.groups = 1;
  } else if (shape.input_channels >= 0 && filter_depth >= 0) {
    require(filter_depth > 0 && shape.input_channels > 0 && shape.input_channels % filter_depth == 0,
            "input depth must be a positive multiple of filter depth: ", shape.input_channels, " vs ", filter_depth);
    shape.groups = shape.input_channels / filter_depth;
    require(shape.output_channels < 0 || shape.output_channels % shape.groups == 0,
            "output depth must be a multiple of the number of groups: ", shape.output_channels, " vs ", shape.groups);
  }
  shape.axes = window_.axes(input, filter.slice(0, layout().spatial_rank));
  shape.output = window_.output_shape(shape.batch, shape.axes, shape.output_channels);
  return shape;
}

ConvolutionShape ConvolutionSpec::resolve(const Dims& input, const Dims& filter, const Dims& out_backprop) const {
  ConvolutionShape shape = resolve(input, filter);
  require(PartialShape(shape.output).is_compatible_with(out_backprop), "out_backprop has shape ", out_backprop,
          ", but the convolution's output has shape ", shape.output);
  return shape;
}

Dims ConvolutionSpec::complete_input_sizes(const Dims& sizes, const Dims& filter, const Dims& out_backprop) const {
  if (sizes.size() != layout().spatial_rank) return sizes;
  require_rank(filter, "filter");
  require_rank(out_backprop, "out_backprop");
  return layout().shape(out_backprop[0], sizes, filter[layout().spatial_rank]);
}

}  // namespace runnel
