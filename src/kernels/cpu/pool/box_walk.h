// Steps through the pixels of a pass's result, and lists the pixels that each is computed from.
#pragma once

#include <vector>

#include "geometry/pooling.h"

namespace runnel::cpu {

class BoxWalk {
 public:
  // Starts at pixel `first`, counted over all images. A backward walk visits inputs, and lists their windows.
  BoxWalk(const Pooling& pooling, bool backward, int64_t first)
      : windows_(pooling.windows),
        backward_(backward),
        results_(backward ? windows_.input() : windows_.output()),
        sources_(backward ? windows_.output() : windows_.input()),
        image_start_(first / results_.pixels() * sources_.pixels()),
        pixel_(results_.pixel_at(first % results_.pixels())) {
    find_box();
  }

  int64_t index_in_image() const { return results_.index_of(pixel_); }
  // The box's first pixel, in its image and over all images.
  int64_t corner_in_image() const { return corner_; }
  int64_t corner() const { return image_start_ + corner_; }
  // The box's pixels, as distances from the corner.
  const std::vector<int64_t>& taps() const { return listings_[pixel_.x & 1].taps; }

  RUNNEL_INLINE void advance() {
    if (++pixel_.x == results_.width) {
      pixel_.x = 0;
      if (++pixel_.y == results_.height) {
        pixel_.y = 0;
        if (++pixel_.z == results_.depth) {
          pixel_.z = 0;
          image_start_ += sources_.pixels();
        }
      }
    }
    find_box();
  }

 private:
  struct Listing {
    ImageSize<int64_t> size{};
    std::vector<int64_t> taps;
  };

  // Away from the borders, a list of taps serves pixel after pixel. Backwards through a stride of 2, two take turns.
  void find_box() {
    const PixelBox<int64_t> box = backward_ ? windows_.outputs_of(pixel_) : windows_.inputs_of(pixel_);
    corner_ = sources_.index_of(box.corner());
    auto& [size, taps] = listings_[pixel_.x & 1];
    if (box.z.size() == size.depth && box.y.size() == size.height && box.x.size() == size.width) return;
    size = {box.z.size(), box.y.size(), box.x.size()};
    taps.clear();
    for (int64_t z = 0; z < size.depth; ++z) {
      for (int64_t y = 0; y < size.height; ++y) {
        for (int64_t x = 0; x < size.width; ++x) taps.push_back(sources_.index_of({z, y, x}));
      }
    }
  }

  PoolWindows<int64_t> windows_;
  bool backward_;
  ImageSize<int64_t> results_;
  ImageSize<int64_t> sources_;
  int64_t image_start_;
  Pixel<int64_t> pixel_;
  int64_t corner_ = 0;
  Listing listings_[2];
};

}  // namespace runnel::cpu
