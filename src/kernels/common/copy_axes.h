// The axes of a copy between two strided views.
#pragma once

#include <cstdlib>

#include "geometry/view.h"

namespace runnel {

struct CopyAxis {
  int64_t size;
  int64_t from;  // strides, in bytes
  int64_t to;
};
inline constexpr CopyAxis kUnitAxis = {1, 0, 0};

// Axes that continue each other on both sides are merged.
class AxisList {
 public:
  // Axes of size 1 are dropped, and a count of elements has 63 bits.
  static constexpr int kMaxAxes = 66;

  AxisList(const View& from, const View& to, int64_t width) {
    for (int i = 0; i < from.sizes.size(); ++i) {
      if (from.sizes[i] == 1) continue;
      CopyAxis axis = {from.sizes[i], from.strides[i] * width, to.strides[i] * width};
      if (count_ > 0 && last().from == axis.size * axis.from && last().to == axis.size * axis.to) {
        axis.size *= take_last().size;
      }
      push(axis);
    }
  }

  int count() const { return count_; }
  const CopyAxis& operator[](int i) const { return axes_[i]; }
  CopyAxis& operator[](int i) { return axes_[i]; }
  CopyAxis last() const { return count_ > 0 ? axes_[count_ - 1] : kUnitAxis; }
  void push(const CopyAxis& axis) { axes_[count_++] = axis; }
  CopyAxis take_last() { return count_ > 0 ? axes_[--count_] : kUnitAxis; }
  CopyAxis take(int i) {
    const CopyAxis axis = axes_[i];
    for (--count_; i < count_; ++i) axes_[i] = axes_[i + 1];
    return axis;
  }

  // The axis along which the source advances least, if that is by less than `limit`; else -1.
  int densest_in_source(int64_t limit) const {
    int densest = -1;
    for (int i = 0; i < count_; ++i) {
      if (axes_[i].from == 0 || std::abs(axes_[i].from) >= limit) continue;
      densest = i;
      limit = std::abs(axes_[i].from);
    }
    return densest;
  }

 private:
  CopyAxis axes_[kMaxAxes];
  int count_ = 0;
};

}  // namespace runnel
