// The one order in which Sum, Mean, Prod, Min, Max, the norms, softmax and their kin combine elements, on every device.
//
// 1. Reduced axes that are neighbours count as one run, read in row-major order. Several runs are reduced one after
//    another, the innermost first. Nothing is rounded to a half type between them.
// 2. A run is cut into blocks of kReductionBlock elements. If there are several, their results form a shorter run,
//    which is reduced by the same rule.
// 3. In a block, element i goes to lane i % kReductionLanes, and each lane combines its elements from left to right.
// 4. The lanes are folded in halves: lane j takes in lane j + 16, then j + 8, j + 4, j + 2 and j + 1. A lane that
//    got no element is skipped. Lane 0 is the result.
//
// So the order depends on the reduced extents alone. A block is one warp's coalesced loop and shuffle tree on a GPU,
// and a few vector registers on a CPU. A sum's error grows with the logarithm of its length.
#pragma once

#include <cstdint>

#include "numerics/scalar.h"

namespace runnel {

inline constexpr int kReductionLanes = 32;
inline constexpr int kReductionBlock = 1024;

enum class Combiner { kSum, kProduct, kMaximum, kMinimum };

// `a` is the lane's value so far, which matters when zeros of different sign tie.
template <Combiner kCombiner, class T>
RUNNEL_INLINE T combine(T a, T b) {
  if constexpr (kCombiner == Combiner::kSum) {
    return add(a, b);
  } else if constexpr (kCombiner == Combiner::kProduct) {
    return multiply(a, b);
  } else if constexpr (kCombiner == Combiner::kMaximum) {
    return maximum(a, b);
  } else {
    return minimum(a, b);
  }
}

// Changes no bit of the other operand, so code that cannot skip an empty lane may fill it with this.
template <Combiner kCombiner, class Real>
RUNNEL_INLINE Real neutral_lane() {
  if constexpr (kCombiner == Combiner::kSum) {
    return -Real(0);
  } else if constexpr (kCombiner == Combiner::kProduct) {
    return Real(1);
  } else {
    return kCombiner == Combiner::kMaximum ? -infinity<Real>() : infinity<Real>();
  }
}

// Steps 3 and 4, for 1 to kReductionBlock values.
template <Combiner kCombiner, class T>
RUNNEL_INLINE T reduce_block(const T* values, int count) {
  T lanes[kReductionLanes];
  int live = count < kReductionLanes ? count : kReductionLanes;
  lanes[0] = values[0];
  for (int j = 1; j < live; ++j) lanes[j] = values[j];
  int first = live;
  for (; first + kReductionLanes <= count; first += kReductionLanes) {
    for (int j = 0; j < kReductionLanes; ++j) lanes[j] = combine<kCombiner>(lanes[j], values[first + j]);
  }
  for (int j = 0; first + j < count; ++j) lanes[j] = combine<kCombiner>(lanes[j], values[first + j]);
  for (int half = kReductionLanes / 2; half > 0; half /= 2) {
    for (int j = 0; j + half < live; ++j) lanes[j] = combine<kCombiner>(lanes[j], lanes[j + half]);
    if (live > half) live = half;
  }
  return canonical(lanes[0]);
}

// The reference for one run of at least one value. It overwrites the values with partial results.
template <Combiner kCombiner, class T>
T reduce_run(T* values, int64_t count) {
  while (count > kReductionBlock) {
    int64_t blocks = 0;
    for (int64_t first = 0; first < count; first += kReductionBlock) {
      const int64_t length = count - first < kReductionBlock ? count - first : kReductionBlock;
      values[blocks++] = reduce_block<kCombiner>(values + first, static_cast<int>(length));
    }
    count = blocks;
  }
  return reduce_block<kCombiner>(values, static_cast<int>(count));
}

}  // namespace runnel
