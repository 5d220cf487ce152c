// What a reduction does before and after it combines elements, on every device.
#pragma once

#include <limits>

#include "numerics/reduction_order.h"

namespace runnel {

enum class Statistic { kSum, kMean, kProduct, kMaximum, kMinimum, kEuclideanNorm, kHalfSumOfSquares };

template <class T, class Accumulator>
RUNNEL_INLINE Accumulator squared_magnitude(T value) {
  if constexpr (kIsComplex<T>) {
    return value.re * value.re + value.im * value.im;
  } else {
    return multiply(static_cast<Accumulator>(value), static_cast<Accumulator>(value));
  }
}

// The result for an accumulator that stands for `reduced_count` elements.
template <class T, class Accumulator, Statistic kStatistic>
RUNNEL_INLINE T finished_statistic(Accumulator value, int64_t reduced_count) {
  if constexpr (kStatistic == Statistic::kMean && std::is_integral_v<T>) {
    using Total = std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>;
    return reduced_count == 0 ? 0 : static_cast<T>(static_cast<Total>(value) / static_cast<Total>(reduced_count));
  } else if constexpr (kStatistic == Statistic::kMean) {
    return narrow<T>(value / static_cast<Accumulator>(reduced_count));
  } else if constexpr (kStatistic == Statistic::kHalfSumOfSquares) {
    return narrow<T>(value / 2);
  } else if constexpr (kStatistic != Statistic::kEuclideanNorm) {
    return static_cast<T>(value);
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(static_cast<int64_t>(__builtin_sqrt(static_cast<double>(static_cast<uint64_t>(value)))));
  } else {
    // A float's root through double is rounded correctly too.
    const auto root = canonical(static_cast<Accumulator>(__builtin_sqrt(static_cast<double>(value))));
    if constexpr (kIsComplex<T>) {
      return {root, 0};
    } else {
      return static_cast<T>(root);
    }
  }
}

// The accumulator of no elements of type T.
template <Combiner kCombiner, class T, class Accumulator>
Accumulator empty_result() {
  if constexpr (kCombiner == Combiner::kSum) {
    return {};
  } else if constexpr (kIsComplex<T>) {
    return {1, 0};
  } else if constexpr (kCombiner == Combiner::kProduct) {
    return 1;
  } else if constexpr (std::is_integral_v<T>) {
    return kCombiner == Combiner::kMaximum ? std::numeric_limits<T>::min() : std::numeric_limits<T>::max();
  } else {
    return neutral_lane<kCombiner, Accumulator>();
  }
}

}  // namespace runnel
