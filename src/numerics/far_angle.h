// Reduces an angle of any size to a multiple of pi/2 and a remainder, by Payne and Hanek's method.
#pragma once

#include "numerics/lane.h"

namespace runnel::numerics {

// The angle quarter_turns * pi/2 + head + tail, modulo a whole turn, with |head| up to about pi/4.
template <class V>
struct ReducedAngle {
  V head;
  V tail;
  V quarter_turns;
};

// 64 bits of 2/pi, after skipping `position` of them. The table starts 64 places before the binary point.
RUNNEL_FUNCTION uint64_t bits_of_two_over_pi(int position) {
  static constexpr uint64_t kWords[] = {0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041,
                                        0xfe5163abdebbc561, 0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e,
                                        0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b,
                                        0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
                                        0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab};
  const int word = position / 64;
  const int shift = position % 64;
  return shift == 0 ? kWords[word] : kWords[word] << shift | kWords[word + 1] >> (64 - shift);
}

// For |x| >= 1.
template <class Real>
__attribute__((noinline)) RUNNEL_FUNCTION ReducedAngle<Real> reduce_far_angle(Real x) {
  if (abs(x) == infinity<Real>()) return {quiet_nan<Real>(), 0, 0};
  const uint64_t bits = to_bits(static_cast<double>(abs(x)));
  const uint64_t significand = (bits & 0xfffffffffffff) | uint64_t{1} << 52;
  const int exponent = static_cast<int>(bits >> 52) - 1075;

  // Earlier bits of 2/pi only add whole turns. The product has two bits before its binary point and 126 after.
  const int first = exponent + 62;
  const __uint128_t window = __uint128_t{bits_of_two_over_pi(first)} << 64 | bits_of_two_over_pi(first + 64);
  const __uint128_t turns = window * significand + (__uint128_t{bits_of_two_over_pi(first + 128)} * significand >> 64);
  const auto nearest = static_cast<int>((turns + (__uint128_t{1} << 125)) >> 126);

  // The signed fraction, in three pieces that doubles hold exactly.
  constexpr uint64_t kPiece = (uint64_t{1} << 42) - 1;
  const double high = static_cast<double>(static_cast<int64_t>(turns >> 62) >> 22) * 0x1p-42;
  const double middle = static_cast<double>(static_cast<uint64_t>(turns >> 42) & kPiece) * 0x1p-84;
  const double low = static_cast<double>(static_cast<uint64_t>(turns) & kPiece) * 0x1p-126;
  const double upper = high + middle;
  const double lower = (high - upper) + middle + low;
  const double fraction = upper + lower;
  const double fraction_tail = (upper - fraction) + lower;

  constexpr double kHalfPi = 0x1.921fb54442d18p0;
  const auto head = static_cast<Real>(fraction * kHalfPi);
  const double small_terms = mul_add(fraction, 0x1.1a62633145c07p-54, fraction_tail * kHalfPi);
  const auto tail = static_cast<Real>(mul_add(fraction, kHalfPi, -static_cast<double>(head)) + small_terms);
  const Real sign = copysign(Real{1}, x);
  return {sign * head, sign * tail, sign * static_cast<Real>(nearest)};
}

}  // namespace runnel::numerics
