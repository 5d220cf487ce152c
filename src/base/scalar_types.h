// Storage for the element types that C++ lacks. Usable from CUDA; their arithmetic is in numerics/scalar.h.
#pragma once

#include <cstdint>
#include <type_traits>

#ifdef __CUDACC__
#define RUNNEL_INLINE __host__ __device__ __forceinline__
#else
#define RUNNEL_INLINE inline __attribute__((always_inline))
#endif

namespace runnel {

template <class To, class From>
RUNNEL_INLINE To bits_as(From value) {
  static_assert(sizeof(To) == sizeof(From));
  To result;
  __builtin_memcpy(&result, &value, sizeof result);
  return result;
}

// IEEE binary16. Narrowing rounds to nearest even, and gives every NaN one pattern.
struct Half {
  uint16_t bits;

  Half() = default;
  RUNNEL_INLINE explicit Half(float value) {
    const auto all = bits_as<uint32_t>(value);
    const uint32_t magnitude = all & 0x7fffffffU;
    uint32_t result = (all >> 16) & 0x8000U;
    if (magnitude > 0x7f800000U) {
      result = 0x7e00U;
    } else if (magnitude >= 0x47800000U) {
      result |= 0x7c00U;
    } else if (magnitude < 0x38800000U) {  // adding 0.5 makes the FPU round to a subnormal's last place
      result |= bits_as<uint32_t>(bits_as<float>(magnitude) + 0.5F) - 0x3f000000U;
    } else {
      result |= (magnitude - 0x38000000U + 0xfffU + ((magnitude >> 13) & 1U)) >> 13;
    }
    bits = static_cast<uint16_t>(result);
  }
  RUNNEL_INLINE explicit operator float() const {
    const uint32_t sign = (bits & 0x8000U) << 16;
    const uint32_t magnitude = bits & 0x7fffU;
    if (magnitude >= 0x7c00U) return bits_as<float>(sign | 0x7f800000U | (magnitude << 13));
    if (magnitude >= 0x0400U) return bits_as<float>(sign | ((magnitude << 13) + 0x38000000U));
    return bits_as<float>(sign | bits_as<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F));
  }
};

struct Bfloat16 {
  uint16_t bits;

  Bfloat16() = default;
  RUNNEL_INLINE explicit Bfloat16(float value) {
    const auto all = bits_as<uint32_t>(value);
    const bool is_nan = (all & 0x7fffffffU) > 0x7f800000U;
    bits = static_cast<uint16_t>(is_nan ? 0x7fc0U : (all + 0x7fffU + ((all >> 16) & 1U)) >> 16);
  }
  RUNNEL_INLINE explicit operator float() const { return bits_as<float>(uint32_t{bits} << 16); }
};

// Not std::complex, whose products and quotients call library code that differs between platforms.
template <class Real>
struct Complex {
  Real re;
  Real im;
};
using Complex64 = Complex<float>;
using Complex128 = Complex<double>;

template <class T>
inline constexpr bool kIsHalfWidth = std::is_same_v<T, Half> || std::is_same_v<T, Bfloat16>;
template <class T>
inline constexpr bool kIsComplex = std::is_same_v<T, Complex64> || std::is_same_v<T, Complex128>;
template <class T>
inline constexpr bool kIsFloating = std::is_floating_point_v<T> || kIsHalfWidth<T>;

}  // namespace runnel
