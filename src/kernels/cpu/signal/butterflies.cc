#include "kernels/cpu/signal/butterflies.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/signal/butterflies.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {
namespace {

template <class D>
struct Lanes {
  using Real = hn::TFromD<D>;

  hn::Vec<D> re;
  hn::Vec<D> im;

  HWY_INLINE Lanes plus(Lanes other) const { return {hn::Add(re, other.re), hn::Add(im, other.im)}; }
  HWY_INLINE Lanes minus(Lanes other) const { return {hn::Sub(re, other.re), hn::Sub(im, other.im)}; }
  HWY_INLINE Lanes plus_i_times(Lanes other) const { return {hn::Sub(re, other.im), hn::Add(im, other.re)}; }
  HWY_INLINE Lanes minus_i_times(Lanes other) const { return {hn::Add(re, other.im), hn::Sub(im, other.re)}; }
  HWY_INLINE Lanes times(Real factor) const {
    return {hn::Mul(re, hn::Set(D(), factor)), hn::Mul(im, hn::Set(D(), factor))};
  }
};

// One group's inputs and outputs, at one vector of the width.
template <class D, class Real = hn::TFromD<D>>
struct Butterfly {
  Planes<Real> input;
  int64_t input_stride;
  Planes<Real> output;
  int64_t output_stride;
  const Complex<Real>* twiddles;

  HWY_INLINE Lanes<D> read(int j) const {
    return {hn::LoadU(D(), input.re + j * input_stride), hn::LoadU(D(), input.im + j * input_stride)};
  }
  HWY_INLINE void write(int k, Lanes<D> value) const {
    hn::StoreU(value.re, D(), output.re + k * output_stride);
    hn::StoreU(value.im, D(), output.im + k * output_stride);
  }
  HWY_INLINE void write_turned(int k, Lanes<D> value) const {
    write(k, value.times(twiddles[k - 1].re).plus_i_times(value.times(twiddles[k - 1].im)));
  }

  HWY_INLINE void radix_2() const {
    const Lanes<D> a = read(0);
    const Lanes<D> b = read(1);
    write(0, a.plus(b));
    write_turned(1, a.minus(b));
  }

  HWY_INLINE void radix_4() const {
    const Lanes<D> even_sum = read(0).plus(read(2));
    const Lanes<D> even_difference = read(0).minus(read(2));
    const Lanes<D> odd_sum = read(1).plus(read(3));
    const Lanes<D> odd_difference = read(1).minus(read(3));
    write(0, even_sum.plus(odd_sum));
    write_turned(1, even_difference.minus_i_times(odd_difference));
    write_turned(2, even_sum.minus(odd_sum));
    write_turned(3, even_difference.plus_i_times(odd_difference));
  }

  // Inputs j and radix - j meet conjugate roots, so their sum takes the cosine and their difference the sine.
  HWY_INLINE void odd_radix(int radix, const Complex<Real>* roots) const {
    Lanes<D> sums[kMaxRadix / 2 + 1];
    Lanes<D> differences[kMaxRadix / 2 + 1];
    const Lanes<D> first = read(0);
    Lanes<D> total = first;
    for (int j = 1; 2 * j < radix; ++j) {
      sums[j] = read(j).plus(read(radix - j));
      differences[j] = read(j).minus(read(radix - j));
      total = total.plus(sums[j]);
    }
    write(0, total);
    for (int k = 1; 2 * k < radix; ++k) {
      Lanes<D> cosines = first;
      Lanes<D> sines = {hn::Zero(D()), hn::Zero(D())};
      for (int j = 1, turn = k; 2 * j < radix; ++j, turn += turn + k < radix ? k : k - radix) {
        cosines = cosines.plus(sums[j].times(roots[turn].re));
        sines = sines.plus(differences[j].times(roots[turn].im));
      }
      write_turned(k, cosines.plus_i_times(sines));
      write_turned(radix - k, cosines.minus_i_times(sines));
    }
  }
};

// The width is at least one vector. The last vector may overlap its neighbour, and then writes the same values again.
template <class D, class Real>
HWY_INLINE void run_stage_with(D d, FftStage<Real> stage, int64_t width, Planes<Real> input, Planes<Real> output) {
  const int64_t lanes = hn::Lanes(d);
  for (int64_t group = 0; group < stage.groups; ++group) {
    for (int64_t next = 0; next < width; next += lanes) {
      const int64_t column = next + lanes <= width ? next : width - lanes;
      const Butterfly<D> butterfly{input.from(group * width + column), stage.groups * width,
                                   output.from(group * stage.radix * width + column), width,
                                   stage.twiddles + group * (stage.radix - 1)};
      if (stage.radix == 4) {
        butterfly.radix_4();
      } else if (stage.radix == 2) {
        butterfly.radix_2();
      } else {
        butterfly.odd_radix(stage.radix, stage.roots);
      }
    }
  }
}

}  // namespace

template <class Real>
void run_stage(const FftStage<Real>& stage, int64_t width, Planes<Real> input, Planes<Real> output) {
  const hn::ScalableTag<Real> full;
  if constexpr (hn::MaxLanes(full) > 1) {
    if (width >= static_cast<int64_t>(hn::Lanes(full))) return run_stage_with(full, stage, width, input, output);
  }
  if constexpr (hn::MaxLanes(full) > 4) {
    if (width >= 4) return run_stage_with(hn::CappedTag<Real, 4>(), stage, width, input, output);
  }
  run_stage_with(hn::CappedTag<Real, 1>(), stage, width, input, output);
}

}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::cpu {

template <class Real>
void run_stage(const FftStage<Real>& stage, int64_t width, Planes<Real> input, Planes<Real> output) {
  RUNNEL_FOR_TARGET(run_stage<Real>)(stage, width, input, output);
}
template void run_stage(const FftStage<float>&, int64_t, Planes<float>, Planes<float>);
template void run_stage(const FftStage<double>&, int64_t, Planes<double>, Planes<double>);

}  // namespace runnel::cpu
#endif
