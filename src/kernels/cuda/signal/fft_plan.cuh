// The complex FFT of one length, with the CPU's arithmetic. Its tables are made on the card, in scratch memory.
#pragma once

#include "kernels/cuda/device/launch.cuh"

namespace runnel::cuda {

// The Value of formulas/butterflies.inc.
template <class Real>
struct Number : Complex<Real> {
  using Complex<Real>::re;
  using Complex<Real>::im;

  static __device__ __forceinline__ Number zero() { return {{0, 0}}; }

  __device__ __forceinline__ Number conjugated() const { return {{re, -im}}; }
  __device__ __forceinline__ Number plus(Number other) const { return {{re + other.re, im + other.im}}; }
  __device__ __forceinline__ Number minus(Number other) const { return {{re - other.re, im - other.im}}; }
  __device__ __forceinline__ Number plus_i_times(Number other) const { return {{re - other.im, im + other.re}}; }
  __device__ __forceinline__ Number minus_i_times(Number other) const { return {{re + other.im, im - other.re}}; }
  __device__ __forceinline__ Number times(Real factor) const { return {{re * factor, im * factor}}; }
  __device__ __forceinline__ Number times(Complex<Real> factor) const {
    return times(factor.re).plus_i_times(times(factor.im));
  }
};

// Complex values that may be read with their parts swapped. A forward transform between two swaps is the inverse.
template <class Real>
struct Values {
  __device__ __forceinline__ Number<Real> operator[](int64_t i) const {
    const Complex<Real> value = data[i];
    return {is_swapped ? Complex<Real>{value.im, value.re} : value};
  }
  Values swapped() const { return {data, !is_swapped}; }

  const Complex<Real>* data;
  bool is_swapped = false;
};

template <class Real>
class FftPlan {
 public:
  // The length is positive.
  FftPlan(KernelContext& context, int64_t length);

  // See write_half_turn.
  const Complex<Real>* half_turn() const { return half_turn_; }

  // Along the middle axis of [outer, length, inner], without scaling. The result is `input` or in scratch memory.
  Values<Real> forward(Values<Real> input, int64_t outer, int64_t inner = 1) const;
  Values<Real> inverse(Values<Real> input, int64_t outer, int64_t inner = 1) const {
    return forward(input.swapped(), outer, inner).swapped();
  }

 private:
  Values<Real> convolve(Values<Real> input, int64_t outer, int64_t inner) const;

  KernelContext& context_;
  int64_t length_;
  Complex<Real>* half_turn_;
};

}  // namespace runnel::cuda
