// The tables of weights and the row cache with which the CPU resizes.
#pragma once

#include <vector>

#include "backend/kernel_context.h"
#include "kernels/cpu/image/blend.h"

namespace runnel::cpu {

// A sparse matrix with one row per output pixel.
struct AxisWeights {
  std::vector<Tap> taps;
  std::vector<int64_t> starts{0};

  // The weights that carry a gradient back to the `sources` input pixels.
  AxisWeights transposed(int64_t sources) const;
};

AxisWeights axis_weights(const ResizedAxis& axis, Filter filter);

// Samples images of any real dtype bilinearly at fixed columns. It keeps the last two rows that it interpolated,
// because the next output row mostly needs them again.
class RowInterpolator {
 public:
  RowInterpolator(const TensorView& images, std::span<const Between> columns);

  void sample(int64_t image, Between rows, float* output);

 private:
  // The slot that holds `row`, which counts over all the images. `keep` is not evicted.
  int64_t slot_of(int64_t row, int64_t keep);

  TensorView images_;
  std::span<const Between> columns_;
  int64_t row_size_;
  int64_t first_column_;
  int64_t last_column_ = 0;
  int64_t held_[2] = {-1, -1};
  std::vector<float> slots_;
  std::vector<float> converted_;
};

}  // namespace runnel::cpu
