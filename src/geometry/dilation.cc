#include "geometry/dilation.h"

namespace runnel {

WindowSpec dilation_window(const Attrs& attrs) {
  Attrs renamed = attrs.subset({"strides", "padding"});
  renamed.set("dilations", attrs.get_ints("rates"));
  return WindowSpec::from_attrs(renamed, 2);
}

Dims dilated_shape(const WindowSpec& spec, const PartialShape& input, const PartialShape& filter) {
  const Dims images = input.with_rank(4).dims();
  const Dims window = filter.with_rank(3).dims();
  return spec.output_shape(images[0], spec.axes(images, window.slice(0, 2)), merge_dims(images[3], window[2]));
}

}  // namespace runnel
