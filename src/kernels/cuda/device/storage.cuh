// `widen` and `narrow` of numerics/scalar.h, with the same bits, through the card's own conversions of half.
#pragma once

#include "numerics/scalar.h"

namespace runnel::cuda {

template <class T>
__device__ __forceinline__ Wide<T> from_storage(T value) {
  if constexpr (std::is_same_v<T, Half>) {
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
    return wide;
  } else {
    return widen(value);
  }
}

template <class T>
__device__ __forceinline__ T to_storage(Wide<T> value) {
  if constexpr (std::is_same_v<T, Half>) {
    Half half;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half.bits) : "f"(value));
    return is_nan(value) ? Half(quiet_nan<float>()) : half;
  } else {
    return narrow<T>(value);
  }
}

}  // namespace runnel::cuda
