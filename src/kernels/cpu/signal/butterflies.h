// One stage of a Stockham FFT, which sorts as it goes and so needs no bit reversal.
#pragma once

#include <cstdint>

#include "base/scalar_types.h"

namespace runnel::cpu {

// Beyond this, a butterfly costs more than Bluestein's convolution.
inline constexpr int kMaxRadix = 47;

// Complex values with their parts apart, so that a vector holds several real or several imaginary parts.
template <class Real>
struct Planes {
  Real* re;
  Real* im;

  Complex<Real> get(int64_t i) const { return {re[i], im[i]}; }
  void set(int64_t i, Complex<Real> value) const {
    re[i] = value.re;
    im[i] = value.im;
  }
  Planes from(int64_t i) const { return {re + i, im + i}; }
  // A forward transform of the swapped planes is the inverse transform.
  Planes swapped() const { return {im, re}; }
};

// Reads [radix, groups, width] and writes [groups, radix, width]: a DFT over the radix, then a twiddle on each result.
// Vectors run along the width, so every lane does the same arithmetic as scalar code would.
template <class Real>
struct FftStage {
  int radix;  // 2, 4 or odd
  int64_t groups;
  const Complex<Real>* twiddles;  // [groups, radix - 1]
  const Complex<Real>* roots;     // the radix's own roots of unity
};

template <class Real>
void run_stage(const FftStage<Real>& stage, int64_t width, Planes<Real> input, Planes<Real> output);

}  // namespace runnel::cpu
