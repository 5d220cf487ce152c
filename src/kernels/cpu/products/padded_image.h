// A batch of images as it would be with its zero padding written out and its channels last. Products copy the part
// that a task reads into a buffer that stays in cache, so their inner loops never test for a border.
#pragma once

#include <array>

#include "backend/kernel_context.h"
#include "geometry/correlation.h"

namespace runnel::cpu {

struct Image : ImageShape {
  const void* data;
  size_t element_size;
};

class PaddedImage {
 public:
  // Shows the positions from `first` to `first + sizes - 1` along each axis; those outside the source are zeros.
  PaddedImage(const Image& source, const std::array<int64_t, kMaxSpatialRank>& first,
              const std::array<int64_t, kMaxSpatialRank>& sizes);

  ImageStrides strides() const { return ImageStrides::of(sizes_, source_.channels, false); }
  int64_t channels() const { return source_.channels; }
  int64_t size() const { return size_; }

  void copy_pixels(int64_t first, int64_t last, void* target) const;
  const void* materialize(KernelContext& context) const;  // all of it, in scratch memory

 private:
  void copy_source_pixels(int64_t offset, int64_t count, char* target) const;

  Image source_;
  std::array<int64_t, kMaxSpatialRank> first_;
  std::array<int64_t, kMaxSpatialRank> sizes_;
  int64_t size_;
};

}  // namespace runnel::cpu
