#include "geometry/batch_norm.h"

#include "base/error.h"

namespace runnel {

BatchNormSpec::BatchNormSpec(const Attrs& attrs)
    : layout(ImageLayout::parse(attrs.get_string("data_format"))),
      is_training(attrs.get_bool("is_training")),
      epsilon(attrs.get_float("epsilon")),
      average_factor(attrs.has("exponential_avg_factor") ? attrs.get_float("exponential_avg_factor") : 1) {}

int64_t BatchNormSpec::channels_of(const PartialShape& x) const {
  require(!x.has_rank() || x.rank() == layout.rank(), "x must have rank ", layout.rank(), ", but has shape ", x);
  return x.dim(layout.channel_axis());
}

int64_t BatchNormSpec::merge_channels(int64_t channels, const PartialShape& vector, const char* role) {
  require(vector.is_compatible_with(Dims{channels}), role, " must have one element for each of ", channels,
          " channels, but has shape ", vector);
  return merge_dims(channels, vector.dim(0));
}

void BatchNormSpec::check_backprop(const Dims& y_backprop, const Dims& x) {
  require(y_backprop == x, "y_backprop has shape ", y_backprop, ", but x has shape ", x);
}

}  // namespace runnel
