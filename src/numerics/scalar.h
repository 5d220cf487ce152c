// One-element arithmetic under the same-bits contract, shared by CPU and CUDA kernels.
#pragma once

#include <cstdint>
#include <type_traits>

#include "base/scalar_types.h"

namespace runnel {

// The type in which T is computed and accumulated.
template <class T>
using Wide = std::conditional_t<kIsHalfWidth<T>, float, T>;

template <class Real>
RUNNEL_INLINE Real quiet_nan() {
  if constexpr (std::is_same_v<Real, float>) {
    return bits_as<float>(0x7fc00000U);
  } else {
    return bits_as<double>(uint64_t{0x7ff8} << 48);
  }
}

template <class Real>
RUNNEL_INLINE Real infinity() {
  return static_cast<Real>(bits_as<float>(0x7f800000U));
}

template <class T>
RUNNEL_INLINE bool is_nan(T value) {
  return value != value;  // NOLINT(misc-redundant-expression)
}

// CPUs and GPUs make NaNs with different signs and payloads, so every computed value passes through this.
template <class T>
RUNNEL_INLINE T canonical(T value) {
  if constexpr (kIsComplex<T>) {
    return {canonical(value.re), canonical(value.im)};
  } else if constexpr (std::is_floating_point_v<T>) {
    return is_nan(value) ? quiet_nan<T>() : value;
  } else {
    return value;
  }
}

template <class T>
RUNNEL_INLINE Wide<T> widen(T value) {
  return static_cast<Wide<T>>(value);
}

// The way to store a computed value: one rounding, and one NaN.
template <class T>
RUNNEL_INLINE T narrow(Wide<T> value) {
  return static_cast<T>(canonical(value));
}

// Integers wrap around, where C++ would leave overflow undefined.
template <class T>
using Wrapping = std::conditional_t<(sizeof(T) > 4), uint64_t, uint32_t>;

template <class T>
RUNNEL_INLINE T add(T a, T b) {
  if constexpr (kIsComplex<T>) {
    return {a.re + b.re, a.im + b.im};
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
  } else {
    return a + b;
  }
}

template <class T>
RUNNEL_INLINE T subtract(T a, T b) {
  if constexpr (kIsComplex<T>) {
    return {a.re - b.re, a.im - b.im};
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(static_cast<Wrapping<T>>(a) - static_cast<Wrapping<T>>(b));
  } else {
    return a - b;
  }
}

template <class T>
RUNNEL_INLINE T multiply(T a, T b) {
  if constexpr (kIsComplex<T>) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b));
  } else {
    return a * b;
  }
}

// a * b + c, with one rounding for real floats.
template <class T>
RUNNEL_INLINE T mul_add(T a, T b, T c) {
  if constexpr (kIsComplex<T>) {
    return {mul_add(-a.im, b.im, mul_add(a.re, b.re, c.re)), mul_add(a.im, b.re, mul_add(a.re, b.im, c.im))};
  } else if constexpr (std::is_same_v<T, float>) {
    return __builtin_fmaf(a, b, c);
  } else if constexpr (std::is_same_v<T, double>) {
    return __builtin_fma(a, b, c);
  } else {
    return add(multiply(a, b), c);
  }
}

template <class T>
RUNNEL_INLINE T conjugate(T value) {
  if constexpr (kIsComplex<T>) {
    return {value.re, -value.im};
  } else {
    return value;
  }
}

// Both give NaN if either operand is NaN, and `a` on a tie, also between zeros of different sign.
template <class T>
RUNNEL_INLINE T maximum(T a, T b) {
  return b > a || is_nan(b) ? b : a;
}

template <class T>
RUNNEL_INLINE T minimum(T a, T b) {
  return b < a || is_nan(b) ? b : a;
}

}  // namespace runnel
