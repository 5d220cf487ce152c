// The order in which every segment reduction and scatter combines rows, on every device.
//
// A segment's rows keep the order that they have in the input, and are cut into chunks of kSegmentChunk rows. Each
// chunk is folded from left to right, starting at the identity. If there are several chunks, their totals are treated
// as the segment's rows, and the rule applies again. So a result depends on its own segment's rows alone, and even a
// segment that holds every row is computed in parallel.
#pragma once

#include <cstdint>
#include <type_traits>

#include "numerics/scalar.h"

namespace runnel {

// Long enough that the chunks' totals add under 2% to the memory traffic, and short enough to fill a GPU.
inline constexpr int kSegmentChunk = 128;

enum class Reduction { kSum, kProduct, kMinimum, kMaximum };

// How a segment's total becomes its output. The last two use the value that the output already has.
enum class Finish { kStore, kMean, kSqrtN, kCombine, kSubtract };

// The output of a segment without rows. kNeutral is 0, 1, or the highest or lowest finite value.
enum class Empty { kZero, kNeutral, kKeep };

struct SegmentRule {
  Reduction reduction;
  Finish finish;
  Empty empty;
};

namespace segment {

template <class T>
RUNNEL_INLINE T highest_finite() {
  if constexpr (std::is_same_v<T, Half>) {
    return Half(65504.0F);
  } else if constexpr (std::is_same_v<T, Bfloat16>) {
    return Bfloat16(0x1.fep127F);
  } else if constexpr (std::is_same_v<T, float>) {
    return 0x1.fffffep127F;
  } else if constexpr (std::is_same_v<T, double>) {
    return 0x1.fffffffffffffp1023;
  } else {
    return static_cast<T>(~uint64_t{0} >> (64 - 8 * sizeof(T) + std::is_signed_v<T>));
  }
}

template <class T>
RUNNEL_INLINE T lowest_finite() {
  if constexpr (kIsFloating<T>) {
    return T(-widen(highest_finite<T>()));
  } else {
    return static_cast<T>(~highest_finite<T>());
  }
}

template <Reduction kReduction, class Total>
RUNNEL_INLINE Total identity() {
  if constexpr (kReduction == Reduction::kSum) {
    return Total{};
  } else if constexpr (kReduction == Reduction::kProduct) {
    return Total{1};
  } else if constexpr (kIsFloating<Total>) {
    return kReduction == Reduction::kMinimum ? infinity<Total>() : -infinity<Total>();
  } else {
    return kReduction == Reduction::kMinimum ? highest_finite<Total>() : lowest_finite<Total>();
  }
}

template <Reduction kReduction, class Total>
RUNNEL_INLINE Total combine(Total total, Total next) {
  if constexpr (kReduction == Reduction::kSum) {
    return add(total, next);
  } else if constexpr (kReduction == Reduction::kProduct) {
    return multiply(total, next);
  } else if constexpr (kReduction == Reduction::kMinimum) {
    return minimum(total, next);
  } else {
    return maximum(total, next);
  }
}

template <Reduction kReduction, class T>
RUNNEL_INLINE T empty_value(Empty empty) {
  if (empty == Empty::kZero) return T{};
  if constexpr (kReduction == Reduction::kMinimum) {
    return highest_finite<T>();
  } else if constexpr (kReduction == Reduction::kMaximum) {
    return lowest_finite<T>();
  } else {
    return narrow<T>(identity<kReduction, Wide<T>>());
  }
}

// What a sum of `size` rows is divided by, for kMean and kSqrtN.
template <class Real>
RUNNEL_INLINE Real divisor(Finish finish, int64_t size) {
  const auto rows = static_cast<Real>(size);
  if (finish == Finish::kMean) return rows;
  if constexpr (std::is_same_v<Real, float>) {
    return __builtin_sqrtf(rows);
  } else {
    return __builtin_sqrt(rows);
  }
}

// The output for the total of `size` rows. `old` is read only for kCombine and kSubtract.
template <Reduction kReduction, class T>
RUNNEL_INLINE T finished(Finish finish, Wide<T> total, int64_t size, const T* old) {
  if (finish == Finish::kCombine) total = combine<kReduction>(widen(*old), total);
  if constexpr (kReduction == Reduction::kSum) {
    if (finish == Finish::kSubtract) total = subtract(widen(*old), total);
    if constexpr (kIsFloating<T>) {
      if (finish == Finish::kMean || finish == Finish::kSqrtN) total /= divisor<Wide<T>>(finish, size);
    } else {
      using Long = std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>;
      if (finish == Finish::kMean) total = static_cast<T>(total / static_cast<Long>(size));
    }
  }
  return narrow<T>(total);
}

}  // namespace segment
}  // namespace runnel
