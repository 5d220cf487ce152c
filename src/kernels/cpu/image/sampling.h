// Where each pixel of a resized axis comes from. Coordinates are computed in float, as trained models expect.
#pragma once

#include <vector>

#include "backend/kernel_context.h"
#include "base/attrs.h"
#include "kernels/cpu/image/blend.h"

namespace runnel::cpu {

enum class Filter { kNearest, kBilinear, kBicubic, kArea };

// A sparse matrix with one row per output pixel.
struct AxisWeights {
  std::vector<Tap> taps;
  std::vector<int64_t> starts{0};

  // The weights that carry a gradient back to the `sources` input pixels.
  AxisWeights transposed(int64_t sources) const;
};

// Both lengths are positive in each call.
class AxisSampler {
 public:
  explicit AxisSampler(const Attrs& attrs);

  std::vector<Between> bilinear(int64_t from, int64_t to) const;
  AxisWeights weights(Filter filter, int64_t from, int64_t to) const;

 private:
  float scale(int64_t from, int64_t to) const;
  float coordinate(int64_t pixel, float scale) const;
  int64_t nearest_pixel(int64_t pixel, float scale, int64_t length) const;

  bool aligns_corners_;
  bool centres_pixels_;
};

// Keys's cubic convolution kernel with parameter `a`, at a distance of up to 2.
float cubic_weight(double a, double distance);

// The two pixels around a finite coordinate, clamped to [0, length).
Between pixels_around(float coordinate, int64_t length);

// An input that lists sizes, none of which is negative.
Dims read_sizes(const TensorView& input, std::string_view role);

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
