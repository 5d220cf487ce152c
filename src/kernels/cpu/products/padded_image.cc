#include "kernels/cpu/products/padded_image.h"

#include <algorithm>
#include <cstring>

namespace runnel::cpu {
namespace {

template <size_t kWidth>
void interleave_channels(const char* source, int64_t channel_stride, int64_t channels, int64_t pixels, char* target) {
  for (int64_t channel = 0; channel < channels; ++channel) {
    for (int64_t pixel = 0; pixel < pixels; ++pixel) {
      std::memcpy(target + (pixel * channels + channel) * kWidth, source + (channel * channel_stride + pixel) * kWidth,
                  kWidth);
    }
  }
}

}  // namespace

PaddedImage::PaddedImage(const Image& source, const std::array<int64_t, kMaxSpatialRank>& first,
                         const std::array<int64_t, kMaxSpatialRank>& sizes)
    : source_(source),
      first_(first),
      sizes_(sizes),
      size_(element_count({source.batch, sizes[0], sizes[1], sizes[2], source.channels})) {}

void PaddedImage::copy_source_pixels(int64_t offset, int64_t count, char* target) const {
  const char* source = static_cast<const char*>(source_.data) + offset * source_.element_size;
  if (source_.strides.channel == 1) {
    std::memcpy(target, source, count * source_.channels * source_.element_size);
  } else {
    const auto interleave = source_.element_size == 4 ? interleave_channels<4> : interleave_channels<8>;
    interleave(source, source_.strides.channel, source_.channels, count, target);
  }
}

void PaddedImage::copy_pixels(int64_t first, int64_t last, void* target) const {
  const int64_t pixel_bytes = source_.channels * static_cast<int64_t>(source_.element_size);
  const int64_t width = sizes_[2];
  auto* next = static_cast<char*>(target);
  for (int64_t line = first / width; line * width < last; ++line) {
    const int64_t begin = std::max(first - line * width, int64_t{0});
    const int64_t end = std::min(last - line * width, width);
    const int64_t plane = line / sizes_[1];
    const int64_t z = plane % sizes_[0] + first_[0];
    const int64_t y = line % sizes_[1] + first_[1];
    const bool has_source = z >= 0 && z < source_.sizes[0] && y >= 0 && y < source_.sizes[1];
    const int64_t source_begin = has_source ? std::clamp(-first_[2], begin, end) : end;
    const int64_t source_end = std::clamp(source_.sizes[2] - first_[2], source_begin, end);

    std::memset(next, 0, (source_begin - begin) * pixel_bytes);
    if (source_begin < source_end) {
      const ImageStrides& strides = source_.strides;
      copy_source_pixels(plane / sizes_[0] * strides.batch + z * strides.spatial[0] + y * strides.spatial[1] +
                             (source_begin + first_[2]) * strides.spatial[2],
                         source_end - source_begin, next + (source_begin - begin) * pixel_bytes);
    }
    std::memset(next + (source_end - begin) * pixel_bytes, 0, (end - source_end) * pixel_bytes);
    next += (end - begin) * pixel_bytes;
  }
}

const void* PaddedImage::materialize(KernelContext& context) const {
  const int64_t pixel_bytes = source_.channels * static_cast<int64_t>(source_.element_size);
  auto* whole = context.scratch<char>(checked_multiply(size_, static_cast<int64_t>(source_.element_size)));
  context.parallel_for(size_ / source_.channels, pixel_bytes / 8 + 1,
                       [&](int64_t first, int64_t last) { copy_pixels(first, last, whole + first * pixel_bytes); });
  return whole;
}

}  // namespace runnel::cpu
