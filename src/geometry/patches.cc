#include "geometry/patches.h"

#include "base/error.h"
#include "geometry/rearrange.h"

namespace runnel {

PatchSpec::PatchSpec(const Attrs& attrs)
    : spec_(WindowSpec::from_attrs(Attrs(attrs).set("dilations", attrs.at("rates")), 2)) {
  const Dims& sizes = attrs.get_ints("ksizes");
  require(sizes.size() == 4 && sizes[0] == 1 && sizes[1] > 0 && sizes[2] > 0 && sizes[3] == 1,
          "ksizes must be [1, height, width, 1], but is ", sizes);
  window_ = sizes.slice(1, 3);
}

Dims PatchSpec::output_shape(const Dims& images) const {
  const WindowAxes window_axes = axes(images);
  return spec_.output_shape(images[0], window_axes, tiled_size(images[3], element_count(window_)));
}

}  // namespace runnel
