// Where each pixel of a resized or cropped axis comes from. Coordinates are computed in float, as trained models
// expect.
#pragma once

#include "numerics/lane.h"

namespace runnel {

enum class Filter { kNearest, kBilinear, kBicubic, kArea };

// A position `fraction` of the way from one item to another.
struct Between {
  int64_t low;
  int64_t high;
  float fraction;
};

RUNNEL_INLINE int64_t clamp_pixel(int64_t pixel, int64_t length) {
  return maximum<int64_t>(0, minimum(pixel, length - 1));
}

// Halves go away from zero.
RUNNEL_INLINE float round_coordinate(float coordinate) { return RUNNEL_EXACT(roundf)(coordinate); }

// The two pixels around a finite coordinate, clamped to [0, length).
RUNNEL_INLINE Between pixels_around(float coordinate, int64_t length) {
  const float whole = numerics::floor(coordinate);
  const auto low = static_cast<int64_t>(whole);
  return {clamp_pixel(low, length), clamp_pixel(coordinate > whole ? low + 1 : low, length), coordinate - whole};
}

// Keys's cubic convolution kernel with parameter `a`, at a distance of up to 2.
RUNNEL_INLINE float cubic_weight(double a, double distance) {
  if (distance <= 1) return static_cast<float>(((a + 2) * distance - (a + 3)) * distance * distance + 1);
  return static_cast<float>(((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a);
}

// An axis of `sources` pixels, resized to `pixels`. Both are positive. Later pixels never draw on earlier sources.
class ResizedAxis {
 public:
  ResizedAxis(int64_t sources, int64_t pixels, bool aligns_corners, bool centres_pixels)
      : sources_(sources), pixels_(pixels), aligns_corners_(aligns_corners), centres_pixels_(centres_pixels) {
    const int64_t corner = aligns_corners && pixels > 1 ? 1 : 0;
    scale_ = static_cast<float>(sources - corner) / static_cast<float>(pixels - corner);
  }

  RUNNEL_INLINE int64_t sources() const { return sources_; }
  RUNNEL_INLINE int64_t pixels() const { return pixels_; }

  RUNNEL_INLINE Between between(int64_t pixel) const { return pixels_around(coordinate(pixel), sources_); }

  RUNNEL_INLINE int64_t nearest(int64_t pixel) const {
    const float position = (static_cast<float>(pixel) + (centres_pixels_ ? 0.5F : 0.0F)) * scale_;
    return clamp_pixel(static_cast<int64_t>(aligns_corners_ ? round_coordinate(position) : position), sources_);
  }

  // Calls visit(source, weight) at least once, in ascending order of the sources.
  template <class Visit>
  RUNNEL_INLINE void for_each_tap(Filter filter, int64_t pixel, const Visit& visit) const {
    if (filter == Filter::kNearest) {
      visit(nearest(pixel), 1.0F);
    } else if (filter == Filter::kBilinear) {
      const Between position = between(pixel);
      visit(position.low, 1 - position.fraction);
      visit(position.high, position.fraction);
    } else if (filter == Filter::kBicubic) {
      cubic_taps(coordinate(pixel), visit);
    } else {
      area_taps(pixel, visit);
    }
  }

 private:
  RUNNEL_INLINE float coordinate(int64_t pixel) const {
    return centres_pixels_ ? (static_cast<float>(pixel) + 0.5F) * scale_ - 0.5F : static_cast<float>(pixel) * scale_;
  }

  // With centred pixels, taps outside the image are dropped; otherwise they repeat its edge.
  template <class Visit>
  RUNNEL_INLINE void cubic_taps(float position, const Visit& visit) const {
    constexpr float kPhases = 1024;  // TensorFlow looks its weights up in a table of this resolution
    const float whole = numerics::floor(position);
    const float phase = numerics::rint((position - whole) * kPhases) / kPhases;
    const int64_t first = static_cast<int64_t>(whole) - 1;
    const auto is_kept = [&](int tap) { return !centres_pixels_ || clamp_pixel(first + tap, sources_) == first + tap; };
    float weights[4];
    float total = 0;
    for (int tap = 0; tap < 4; ++tap) {
      weights[tap] = cubic_weight(centres_pixels_ ? -0.5 : -0.75, numerics::abs(static_cast<float>(tap - 1) - phase));
      if (is_kept(tap)) total += weights[tap];
    }
    for (int tap = 0; tap < 4; ++tap) {
      if (is_kept(tap))
        visit(clamp_pixel(first + tap, sources_), centres_pixels_ && total != 0 ? weights[tap] / total : weights[tap]);
    }
  }

  // Each source counts by how much of it the pixel covers.
  template <class Visit>
  RUNNEL_INLINE void area_taps(int64_t pixel, const Visit& visit) const {
    const float begin = static_cast<float>(pixel) * scale_;
    const float end = static_cast<float>(pixel + 1) * scale_;
    auto source = static_cast<int64_t>(begin);
    if (end <= static_cast<float>(source + 1)) return visit(clamp_pixel(source, sources_), 1.0F);
    for (; static_cast<float>(source) < end; ++source) {
      const float covered = minimum(static_cast<float>(source + 1), end) - maximum(static_cast<float>(source), begin);
      visit(clamp_pixel(source, sources_), covered / (end - begin));
    }
  }

  int64_t sources_;
  int64_t pixels_;
  bool aligns_corners_;
  bool centres_pixels_;
  float scale_;
};

// `count` samples between two edges of a box, which are fractions of an axis of `length` pixels. The samples move
// steadily, so those inside the image are consecutive.
class CroppedAxis {
 public:
  RUNNEL_INLINE CroppedAxis(float begin, float end, int64_t length, int64_t count, bool takes_nearest)
      : length_(length),
        extent_(static_cast<float>(length - 1)),
        start_(count > 1 ? begin * extent_ : 0.5F * (begin + end) * extent_),
        step_(count > 1 ? (end - begin) * extent_ / static_cast<float>(count - 1) : 0),
        takes_nearest_(takes_nearest) {}

  RUNNEL_INLINE bool is_inside(int64_t sample) const {
    return coordinate(sample) >= 0 && coordinate(sample) <= extent_;
  }
  // For a sample that is inside.
  RUNNEL_INLINE Between between(int64_t sample) const {
    return pixels_around(takes_nearest_ ? round_coordinate(coordinate(sample)) : coordinate(sample), length_);
  }

 private:
  RUNNEL_INLINE float coordinate(int64_t sample) const { return start_ + static_cast<float>(sample) * step_; }

  int64_t length_;
  float extent_;
  float start_;
  float step_;
  bool takes_nearest_;
};

}  // namespace runnel
