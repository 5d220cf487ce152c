// The loops of a contraction, each with its strides in the two factors and the result.
#pragma once

#include <cstdint>

#include "base/error.h"

namespace runnel {

// Element offsets in the factors `a` and `b` and the result `c`.
struct Offsets {
  int64_t a = 0;
  int64_t b = 0;
  int64_t c = 0;
};

struct Axis {
  int64_t size;
  int64_t a;
  int64_t b;
  int64_t c;
};

// A nest of loops, outermost first, that counts as one index.
class Axes {
 public:
  Axes() {}  // user-provided, so that value-initialising does not clear the array

  // Drops an axis of size 1, and merges one that continues the last in all three tensors.
  void push_back(const Axis& axis) {
    if (axis.size == 1) return;
    if (__builtin_mul_overflow(count_, axis.size, &count_) || rank_ == kCapacity) {
      fail(Code::kInvalidArgument, "a product has too many dimensions or elements");
    }
    const Axis outer = innermost();
    if (rank_ > 0 && outer.a == axis.a * axis.size && outer.b == axis.b * axis.size && outer.c == axis.c * axis.size) {
      axes_[rank_ - 1] = {outer.size * axis.size, axis.a, axis.b, axis.c};
    } else {
      axes_[rank_++] = axis;
    }
  }
  void pop_back() { count_ /= axes_[--rank_].size; }

  const Axis* begin() const { return axes_; }
  const Axis* end() const { return axes_ + rank_; }
  bool empty() const { return rank_ == 0; }
  int64_t count() const { return count_; }
  Axis innermost() const { return rank_ > 0 ? axes_[rank_ - 1] : Axis{1, 0, 0, 0}; }

  // Whether consecutive indices are consecutive elements of one tensor.
  bool is_dense_in(int64_t Axis::*tensor) const {
    int64_t expected = 1;
    for (int i = rank_ - 1; i >= 0; expected *= axes_[i--].size) {
      if (axes_[i].*tensor != expected) return false;
    }
    return true;
  }

  Offsets offsets(int64_t index) const {
    Offsets result;
    for (int i = rank_ - 1; index > 0; --i) {
      const int64_t outer_index = i > 0 ? index / axes_[i].size : 0;
      const int64_t position = index - outer_index * axes_[i].size;
      result = {result.a + position * axes_[i].a, result.b + position * axes_[i].b, result.c + position * axes_[i].c};
      index = outer_index;
    }
    return result;
  }

  // Calls visit(offsets, length) for each stretch of [first, last) along the innermost axis.
  template <class Visit>
  void for_each_run(int64_t first, int64_t last, Visit visit) const {
    const int64_t size = innermost().size;
    int64_t length = first > 0 ? size - first % size : size;
    for (; first < last; first += length, length = size) {
      visit(offsets(first), length < last - first ? length : last - first);
    }
  }

  // Calls visit(offsets) for each index in [first, last).
  template <class Visit>
  void for_each(int64_t first, int64_t last, Visit visit) const {
    const Axis step = innermost();
    for_each_run(first, last, [&](Offsets at, int64_t length) {
      for (; length > 0; --length, at = {at.a + step.a, at.b + step.b, at.c + step.c}) visit(at);
    });
  }

 private:
  static constexpr int kCapacity = 64;  // more axes of size 2 would overflow the count

  int rank_ = 0;
  int64_t count_ = 1;
  Axis axes_[kCapacity];
};

}  // namespace runnel
