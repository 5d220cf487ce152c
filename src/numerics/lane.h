// The vocabulary in which formulas are written, for a lane type that is a plain float or double.
//
// The files in formulas/ are templates over a lane type V, and use only these operations, each of which is exact or
// correctly rounded. They are included once here in runnel::numerics, for the host and CUDA, and once per CPU target
// beside the same vocabulary for Highway vectors. That is why all of them give the same bits.
//
// In a formula, a literal is an int or is written V(0.5): a bare 0.5 would turn float arithmetic into double.
#pragma once

#include "numerics/scalar.h"

#ifdef __CUDACC__
#define RUNNEL_FUNCTION __host__ __device__ inline
#define RUNNEL_EXACT(name) ::name
#else
#define RUNNEL_FUNCTION inline
#define RUNNEL_EXACT(name) __builtin_##name
#endif

namespace runnel::numerics {

template <class V>
using Element = V;
template <class V>
inline constexpr int kLaneCount = 1;

template <class V>
RUNNEL_INLINE V lane(V value, int /*index*/) {
  return value;
}

template <class V>
RUNNEL_INLINE void set_lane(V& target, int /*index*/, V value) {
  target = value;
}

RUNNEL_INLINE bool any(bool mask) { return mask; }

template <class V>
RUNNEL_INLINE V select(bool mask, V chosen, V otherwise) {
  return mask ? chosen : otherwise;
}

// Both keep a NaN in `x`.
template <class V>
RUNNEL_INLINE V at_most(V x, V limit) {
  return limit < x ? limit : x;
}

template <class V>
RUNNEL_INLINE V at_least(V x, V limit) {
  return limit > x ? limit : x;
}

#define RUNNEL_EXACT_UNARY(name, library_name)                                   \
  RUNNEL_INLINE float name(float x) { return RUNNEL_EXACT(library_name##f)(x); } \
  RUNNEL_INLINE double name(double x) { return RUNNEL_EXACT(library_name)(x); }
RUNNEL_EXACT_UNARY(abs, fabs)
RUNNEL_EXACT_UNARY(sqrt, sqrt)
RUNNEL_EXACT_UNARY(floor, floor)
RUNNEL_EXACT_UNARY(ceil, ceil)
RUNNEL_EXACT_UNARY(trunc, trunc)
RUNNEL_EXACT_UNARY(rint, rint)
#undef RUNNEL_EXACT_UNARY

RUNNEL_INLINE float copysign(float x, float sign) { return RUNNEL_EXACT(copysignf)(x, sign); }
RUNNEL_INLINE double copysign(double x, double sign) { return RUNNEL_EXACT(copysign)(x, sign); }

// For scalars only.
RUNNEL_INLINE float fmod(float x, float y) { return RUNNEL_EXACT(fmodf)(x, y); }
RUNNEL_INLINE double fmod(double x, double y) { return RUNNEL_EXACT(fmod)(x, y); }

RUNNEL_INLINE uint32_t to_bits(float x) { return bits_as<uint32_t>(x); }
RUNNEL_INLINE uint64_t to_bits(double x) { return bits_as<uint64_t>(x); }
RUNNEL_INLINE float from_bits(uint32_t bits) { return bits_as<float>(bits); }
RUNNEL_INLINE double from_bits(uint64_t bits) { return bits_as<double>(bits); }

template <int kCount, class Bits>
RUNNEL_INLINE Bits shift_left(Bits bits) {
  return bits << kCount;
}

template <int kCount, class Bits>
RUNNEL_INLINE Bits shift_right(Bits bits) {
  return bits >> kCount;
}

}  // namespace runnel::numerics
