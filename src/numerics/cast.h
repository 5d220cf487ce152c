// What Cast does to one element. Every case is defined, where C++ leaves some to the platform.
#pragma once

#include "base/dtype.h"
#include "numerics/lane.h"

namespace runnel::numerics {

// Rounds towards zero and saturates; NaN gives 0.
template <class Int, class Real>
RUNNEL_INLINE Int saturated(Real x) {
  constexpr auto kLowest = static_cast<Int>(Wrapping<Int>{1} << (sizeof(Int) * 8 - 1));
  if (is_nan(x)) return 0;
  if (x >= -static_cast<Real>(kLowest)) return ~kLowest;
  return static_cast<Int>(at_least(x, static_cast<Real>(kLowest)));
}

// Rounds to the neighbour whose last bit is set, so that a later rounding to a half type is as good as a single one.
RUNNEL_INLINE float round_to_odd(double x) {
  const auto nearest = static_cast<float>(x);
  if (nearest == x || is_nan(x)) return nearest;
  return from_bits((to_bits(nearest) - (abs(nearest) > abs(x) ? 1U : 0U)) | 1U);
}

// Floats saturate to int32 and int64. They reach other integer types by wrapping around from those two.
template <class To, class From>
RUNNEL_INLINE To cast(From x) {
  if constexpr (kIsHalfWidth<From>) {
    return cast<To>(static_cast<float>(x));
  } else if constexpr (kIsComplex<To> && kIsComplex<From>) {
    return {cast<decltype(To::re)>(x.re), cast<decltype(To::re)>(x.im)};
  } else if constexpr (kIsComplex<From>) {
    return cast<To>(x.re);
  } else if constexpr (kIsComplex<To>) {
    return {cast<decltype(To::re)>(x), 0};
  } else if constexpr (kIsHalfWidth<To> && (sizeof(From) <= 2 || std::is_same_v<From, float>)) {
    return To(static_cast<float>(x));
  } else if constexpr (kIsHalfWidth<To>) {
    return To(round_to_odd(static_cast<double>(x)));
  } else if constexpr (std::is_integral_v<From> || std::is_same_v<To, bool>) {
    return static_cast<To>(x);
  } else if constexpr (std::is_floating_point_v<To>) {
    return canonical(static_cast<To>(x));
  } else if constexpr (sizeof(To) < 4 || std::is_same_v<To, int32_t>) {
    return static_cast<To>(saturated<int32_t>(x));
  } else if constexpr (std::is_same_v<To, uint64_t>) {
    if (x >= From(0x1p63)) return x >= From(0x1p64) ? ~To{0} : static_cast<To>(x);
    return static_cast<To>(saturated<int64_t>(x));
  } else {
    return static_cast<To>(saturated<int64_t>(x));
  }
}

// The fraction bits that a truncating cast keeps, or 0 if it keeps them all.
inline int kept_fraction_bits(DType from, DType to) {
  if (!is_inexact(from) || !is_inexact(to) || element_size(real_dtype(to)) >= element_size(real_dtype(from))) return 0;
  if (to == DType::kHalf) return 10;
  return to == DType::kBfloat16 ? 7 : 23;
}

// For Cast's `Truncate` attribute: clears the fraction bits after the first `kept`, so that narrowing does not round.
template <class Real>
RUNNEL_INLINE Real keep_fraction_bits(Real x, int kept) {
  const int dropped = (sizeof(Real) == 4 ? 23 : 52) - kept;
  return is_nan(x) || dropped <= 0 ? x : from_bits(to_bits(x) >> dropped << dropped);
}

}  // namespace runnel::numerics
