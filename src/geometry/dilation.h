// The window of Dilation2D, whose images are NHWC and whose filter is [height, width, channels].
#pragma once

#include "geometry/window.h"

namespace runnel {

WindowSpec dilation_window(const Attrs& attrs);
Dims dilated_shape(const WindowSpec& spec, const PartialShape& input, const PartialShape& filter);

}  // namespace runnel
