// The windows that ExtractImagePatches copies out. Sizes may be kUnknownDim.
#pragma once

#include "geometry/window.h"

namespace runnel {

class PatchSpec {
 public:
  explicit PatchSpec(const Attrs& attrs);

  WindowAxes axes(const Dims& images) const { return spec_.axes(images, window_); }
  Dims output_shape(const Dims& images) const;

 private:
  WindowSpec spec_;
  Dims window_;
};

}  // namespace runnel
