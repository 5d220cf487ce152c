// The vectorised steps of the FFT. They work on interleaved lines, where value j of line b is at j * lines + b, and
// vectors run across the lines, so every lane does the same arithmetic as scalar code would.
#pragma once

#include <cstdint>

#include "base/scalar_types.h"

namespace runnel::cpu {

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

// One stage of a Stockham FFT, which sorts as it goes and so needs no bit reversal.
// Reads [radix, groups, width] and writes [groups, radix, width]: a DFT over the radix, then a twiddle on each result.
template <class Real>
struct FftStage {
  int radix;  // 2, 4 or odd
  int64_t groups;
  const Complex<Real>* twiddles;  // [groups, radix - 1]
  const Complex<Real>* roots;     // the radix's own roots of unity
};

// Inputs and outputs never overlap, except in `scale`.
template <class Real>
struct FftLoops {
  void (*run_stage)(const FftStage<Real>& stage, int64_t width, Planes<Real> input, Planes<Real> output);
  // Multiplies value j of each line by factors[j].
  void (*multiply)(Planes<Real> input, const Complex<Real>* factors, int64_t count, int64_t lines, Planes<Real> output);
  // Applies untangle_bin to bins 1 to half - 1. Bin k takes roots[k * root_step].
  void (*untangle)(Planes<Real> input, const Complex<Real>* roots, int64_t root_step, int64_t half, int64_t lines,
                   Planes<Real> output);
  // Also makes NaNs canonical.
  void (*scale)(Real* values, int64_t count, Real factor);
};

template <class Real>
FftLoops<Real> fft_loops();

}  // namespace runnel::cpu
