// Images of one channel, as NCHW gives, leave a vector nothing to work across. Bundled, they are each other's channels.
#pragma once

#include "backend/kernel_context.h"

namespace runnel::cpu {

inline constexpr int64_t kImagesPerBundle = 16;

// Moves elements between [images, pixels] and [bundles, pixels, kImagesPerBundle].
class Interleaver {
 public:
  Interleaver(KernelContext& context, int64_t images, int64_t pixels)
      : context_(context), images_(images), pixels_(pixels) {}

  int64_t bundles() const { return ceil_div(images_, kImagesPerBundle); }

  template <class T>
  T* allocate() const {
    return context_.scratch<T>(bundles() * pixels_ * kImagesPerBundle);
  }

  // The last image also fills up the last bundle. Null gives null.
  template <class T>
  T* bundled(const T* planar) const {
    if (!planar) return nullptr;
    T* result = allocate<T>();
    for_each_run([&](int64_t image, int64_t pixel, int64_t start, int64_t count) {
      const T* source = planar + (image < images_ ? image : images_ - 1) * pixels_ + pixel;
      for (int64_t i = 0; i < count; ++i) result[start + i * kImagesPerBundle] = source[i];
    });
    return result;
  }

  template <class T>
  void unbundle(const T* bundled, T* planar) const {
    for_each_run([&](int64_t image, int64_t pixel, int64_t start, int64_t count) {
      if (image >= images_) return;
      T* target = planar + image * pixels_ + pixel;
      for (int64_t i = 0; i < count; ++i) target[i] = bundled[start + i * kImagesPerBundle];
    });
  }

 private:
  // Calls visit(image, first pixel, its bundled position, pixel count), a tile that fits the first cache at a time.
  void for_each_run(Callback<int64_t, int64_t, int64_t, int64_t> visit) const {
    constexpr int64_t kTilePixels = 128;
    const int64_t tiles = ceil_div(pixels_, kTilePixels);
    const auto tile_size = [&](int64_t pixel) { return pixels_ - pixel < kTilePixels ? pixels_ - pixel : kTilePixels; };
    context_.parallel_for(bundles() * tiles, tile_size(0) * kImagesPerBundle, [&](int64_t first, int64_t end) {
      for (int64_t task = first; task < end; ++task) {
        const int64_t bundle = task / tiles;
        const int64_t pixel = task % tiles * kTilePixels;
        const int64_t start = (bundle * pixels_ + pixel) * kImagesPerBundle;
        for (int64_t lane = 0; lane < kImagesPerBundle; ++lane) {
          visit(bundle * kImagesPerBundle + lane, pixel, start + lane, tile_size(pixel));
        }
      }
    });
  }

  KernelContext& context_;
  int64_t images_;
  int64_t pixels_;
};

}  // namespace runnel::cpu
