// The filters of ScaleAndTranslate, on which antialiased resizing is built.
#pragma once

#include "base/attrs.h"
#include "kernels/cpu/image/sampling.h"

namespace runnel::cpu {

class ScalingFilter {
 public:
  explicit ScalingFilter(const Attrs& attrs);

  // Input position p lands on p * scale + translation. An output pixel that nothing lands on has no taps.
  AxisWeights weights(int64_t from, int64_t to, float scale, float translation) const;

 private:
  float (*weight_)(float distance, float radius) = nullptr;
  float radius_ = 0;
  bool antialiases_;
};

}  // namespace runnel::cpu
