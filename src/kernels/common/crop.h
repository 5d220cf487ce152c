// CropAndResize and its two gradients.
#pragma once

#include "backend/kernel_context.h"
#include "numerics/sampling.h"

namespace runnel {

// A pixel of a crop that lies inside its image.
struct CropSample {
  // How much of the sample comes from a corner.
  RUNNEL_INLINE float weight(int corner) const {
    return (corner < 2 ? 1 - down : down) * (corner % 2 == 0 ? 1 - right : right);
  }

  int64_t offset;      // of its first channel among the crops
  int64_t corners[4];  // the same among the images: top left, top right, bottom left, bottom right
  float down;
  float right;
};

// A gradient with respect to a sample's two coordinates, in pixels.
struct CropSlopes {
  float downwards = 0;
  float rightwards = 0;
};

// The boxes of one call. Their shapes have been checked, but not their values, which are on the device.
struct Crops {
  RUNNEL_INLINE bool is_in_an_image(int64_t box) const { return box_images[box] >= 0 && box_images[box] < images; }
  RUNNEL_INLINE bool is_finite(int64_t edge) const { return numerics::abs(edges[edge]) < infinity<float>(); }
  RUNNEL_INLINE int64_t crop_size() const { return rows * columns * channels; }

  RUNNEL_INLINE CroppedAxis down(int64_t box) const {
    return {edges[4 * box], edges[4 * box + 2], height, rows, takes_nearest};
  }
  RUNNEL_INLINE CroppedAxis across(int64_t box) const {
    return {edges[4 * box + 1], edges[4 * box + 3], width, columns, takes_nearest};
  }

  RUNNEL_INLINE CropSample sample(int64_t box, int64_t row, int64_t column, const Between& y, const Between& x) const {
    const int64_t top = (box_images[box] * height + y.low) * width;
    const int64_t bottom = (box_images[box] * height + y.high) * width;
    return {((box * rows + row) * columns + column) * channels,
            {(top + x.low) * channels, (top + x.high) * channels, (bottom + x.low) * channels,
             (bottom + x.high) * channels},
            y.fraction,
            x.fraction};
  }

  RUNNEL_INLINE CropSlopes slopes(const CropSample& sample, const float* pixels, const float* gradient) const {
    CropSlopes sums;
    for (int64_t i = 0; i < channels; ++i) {
      const auto rise = [&](int from, int to) {
        return pixels[sample.corners[to] + i] - pixels[sample.corners[from] + i];
      };
      sums.downwards += gradient[sample.offset + i] * ((1 - sample.right) * rise(0, 2) + sample.right * rise(1, 3));
      sums.rightwards += gradient[sample.offset + i] * ((1 - sample.down) * rise(0, 1) + sample.down * rise(2, 3));
    }
    return sums;
  }

  // Adds one sample's part to the gradients of its box's four edges.
  RUNNEL_INLINE void add_to_edges(const CropSlopes& slopes, int64_t row, int64_t column, float* sums) const {
    const auto share_out = [&](int edge, float slope, int64_t index, int64_t samples, int64_t length) {
      const float share = samples > 1 ? static_cast<float>(index) / static_cast<float>(samples - 1) : 0.5F;
      const float per_image = slope * static_cast<float>(length - 1);
      sums[edge] += per_image * (1 - share);
      sums[edge + 2] += per_image * share;
    };
    share_out(0, slopes.downwards, row, rows, height);
    share_out(1, slopes.rightwards, column, columns, width);
  }

  const float* edges;  // [count, 4]
  const int32_t* box_images;
  int64_t images;  // they are [images, height, width, channels]
  int64_t height;
  int64_t width;
  int64_t channels;
  int64_t count;  // the crops are [count, rows, columns, channels]
  int64_t rows;
  int64_t columns;
  bool takes_nearest;
};

std::string bad_box_image(int64_t image, int64_t images);
std::string bad_box_edge(float edge);

namespace device {

// Every box must be in an image, and have finite edges. The others here come after it, and their outputs are not empty.
void check_boxes(KernelContext& context, const Crops& crops);

void crop(KernelContext& context, const Crops& crops, const TensorView& images, float outside, float* output);

// Each pixel adds in the order of the boxes, then of their samples, then of the corners.
void crop_gradient_of_images(KernelContext& context, const Crops& crops, const float* gradient,
                             const MutableTensorView& output);

// Each box adds its samples in their order.
void crop_gradient_of_boxes(KernelContext& context, const Crops& crops, const float* gradient, const TensorView& images,
                            float* output);

}  // namespace device

}  // namespace runnel
