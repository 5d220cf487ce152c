// The factors and the roots of unity of the FFT. With formulas/butterflies.inc, they fix its arithmetic on every
// device.
#pragma once

#include <vector>

#include "numerics/functions.h"

namespace runnel {

// Beyond this, a butterfly costs more than Bluestein's convolution.
inline constexpr int kMaxRadix = 47;

// Fours come first, because the width of the later stages grows by each radix. Empty if a prime factor is too large.
inline std::vector<int> radices_of(int64_t length) {
  std::vector<int> radices;
  for (; length % 4 == 0; length /= 4) radices.push_back(4);
  for (int radix = 2; radix <= kMaxRadix; ++radix) {
    for (; length % radix == 0; length /= radix) radices.push_back(radix);
  }
  if (length > 1) radices.clear();
  return radices;
}

// The length of the transforms in Bluestein's convolution.
inline int64_t convolution_length(int64_t length) {
  int64_t padded = 1;
  while (padded < 2 * length - 1) padded *= 2;
  return padded;
}

// exp(-2 pi i * numerator / denominator), exact on the axes. The numerator is not negative.
RUNNEL_FUNCTION Complex128 unit_root(int64_t numerator, int64_t denominator) {
  constexpr double kQuarterTurn = 1.57079632679489661923;
  // Integers take out the nearest quarter turn exactly, which leaves at most an eighth.
  const int64_t scaled = 4 * (numerator % denominator);
  const int64_t quarters = (scaled + denominator / 2) / denominator;
  const double rest = static_cast<double>(scaled - quarters * denominator) / static_cast<double>(denominator);
  const auto [sine, cosine] = numerics::sincos(rest * kQuarterTurn);
  Complex128 root{cosine, -sine};
  for (int64_t i = 0; i < quarters; ++i) root = {root.im, -root.re};
  return root;
}

// A half turn is a table of unit_root(k, 2 * length) for k up to the length. This writes entry k, which is in the first
// half, and its mirror image.
template <class Real>
RUNNEL_INLINE void write_half_turn(int64_t k, int64_t length, Complex<Real>* half_turn) {
  const Complex128 root = unit_root(k, 2 * length);
  half_turn[length - k] = {static_cast<Real>(-root.re), static_cast<Real>(root.im)};
  half_turn[k] = {static_cast<Real>(root.re), static_cast<Real>(root.im)};
}

// unit_root(turn, 2 * length), for a turn below 2 * length.
template <class Real>
RUNNEL_INLINE Complex<Real> root_from_half_turn(const Complex<Real>* half_turn, int64_t length, int64_t turn) {
  return turn <= length ? half_turn[turn] : conjugate(half_turn[2 * length - turn]);
}

}  // namespace runnel
