#include "kernels/cpu/signal/butterflies.h"

#include "numerics/fourier.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/signal/butterflies.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {
namespace {

#define RUNNEL_FORMULA HWY_INLINE
#include "numerics/formulas/butterflies.inc"
#undef RUNNEL_FORMULA

template <class D>
struct Lanes {
  using Real = hn::TFromD<D>;

  hn::Vec<D> re;
  hn::Vec<D> im;

  static HWY_INLINE Lanes zero() { return {hn::Zero(D()), hn::Zero(D())}; }
  static HWY_INLINE Lanes load(Planes<Real> planes, int64_t i) {
    return {hn::LoadU(D(), planes.re + i), hn::LoadU(D(), planes.im + i)};
  }
  HWY_INLINE void store(Planes<Real> planes, int64_t i) const {
    hn::StoreU(re, D(), planes.re + i);
    hn::StoreU(im, D(), planes.im + i);
  }

  HWY_INLINE Lanes conjugated() const { return {re, hn::Neg(im)}; }
  HWY_INLINE Lanes plus(Lanes other) const { return {hn::Add(re, other.re), hn::Add(im, other.im)}; }
  HWY_INLINE Lanes minus(Lanes other) const { return {hn::Sub(re, other.re), hn::Sub(im, other.im)}; }
  HWY_INLINE Lanes plus_i_times(Lanes other) const { return {hn::Sub(re, other.im), hn::Add(im, other.re)}; }
  HWY_INLINE Lanes minus_i_times(Lanes other) const { return {hn::Add(re, other.im), hn::Sub(im, other.re)}; }
  HWY_INLINE Lanes times(Real factor) const {
    return {hn::Mul(re, hn::Set(D(), factor)), hn::Mul(im, hn::Set(D(), factor))};
  }
  HWY_INLINE Lanes times(Complex<Real> factor) const { return times(factor.re).plus_i_times(times(factor.im)); }
};

// One group's inputs and outputs, at one vector of the width.
template <class D, class Real = hn::TFromD<D>>
struct Butterfly {
  Planes<Real> input;
  int64_t input_stride;
  Planes<Real> output;
  int64_t output_stride;
  const Complex<Real>* twiddles;
  const Complex<Real>* roots;

  HWY_INLINE Lanes<D> read(int j) const { return Lanes<D>::load(input, j * input_stride); }
  HWY_INLINE void write(int k, Lanes<D> value) const { value.store(output, k * output_stride); }
  HWY_INLINE void write_turned(int k, Lanes<D> value) const { write(k, value.times(twiddles[k - 1])); }
  HWY_INLINE Complex<Real> root(int turn) const { return roots[turn]; }
};

// Each step has `at(d, row, column)`, which computes one vector of a row.
template <class Real>
struct StageStep {
  FftStage<Real> stage;
  int64_t width;
  Planes<Real> input;
  Planes<Real> output;

  template <class D>
  HWY_INLINE void at(D /*d*/, int64_t group, int64_t column) const {
    const Butterfly<D> butterfly{input.from(group * width + column),
                                 stage.groups * width,
                                 output.from(group * stage.radix * width + column),
                                 width,
                                 stage.twiddles + group * (stage.radix - 1),
                                 stage.roots};
    run_butterfly(butterfly, stage.radix);
  }
};

template <class Real>
struct MultiplyStep {
  const Complex<Real>* factors;
  int64_t width;
  Planes<Real> input;
  Planes<Real> output;

  template <class D>
  HWY_INLINE void at(D /*d*/, int64_t j, int64_t column) const {
    Lanes<D>::load(input, j * width + column).times(factors[j]).store(output, j * width + column);
  }
};

template <class Real>
struct UntangleStep {
  const Complex<Real>* roots;
  int64_t root_step;
  int64_t half;
  int64_t width;
  Planes<Real> input;
  Planes<Real> output;

  template <class D>
  HWY_INLINE void at(D /*d*/, int64_t k, int64_t column) const {
    const Lanes<D> bin = Lanes<D>::load(input, k * width + column);
    const Lanes<D> mirror = Lanes<D>::load(input, (half - k) * width + column);
    untangle_bin(bin, mirror, roots[k * root_step]).store(output, k * width + column);
  }
};

// The width is at least one vector. The last vector may overlap its neighbour, and then writes the same values again.
template <class D, class Step>
HWY_INLINE void sweep_with(D d, Step step, int64_t first_row, int64_t last_row) {
  const int64_t lanes = hn::Lanes(d);
  for (int64_t row = first_row; row < last_row; ++row) {
    for (int64_t next = 0; next < step.width; next += lanes)
      step.at(d, row, next + lanes <= step.width ? next : step.width - lanes);
  }
}

template <template <class> class Step, class Real>
HWY_INLINE void sweep(Step<Real> step, int64_t first_row, int64_t last_row) {
  const hn::ScalableTag<Real> full;
  if constexpr (hn::MaxLanes(full) > 1) {
    if (step.width >= static_cast<int64_t>(hn::Lanes(full))) return sweep_with(full, step, first_row, last_row);
  }
  if constexpr (hn::MaxLanes(full) > 4) {
    if (step.width >= 4) return sweep_with(hn::CappedTag<Real, 4>(), step, first_row, last_row);
  }
  sweep_with(hn::CappedTag<Real, 1>(), step, first_row, last_row);
}

template <class Real>
void run_stage(const FftStage<Real>& stage, int64_t width, Planes<Real> input, Planes<Real> output) {
  sweep(StageStep<Real>{stage, width, input, output}, 0, stage.groups);
}

template <class Real>
void multiply_lines(Planes<Real> input, const Complex<Real>* factors, int64_t count, int64_t lines,
                    Planes<Real> output) {
  sweep(MultiplyStep<Real>{factors, lines, input, output}, 0, count);
}

template <class Real>
void untangle(Planes<Real> input, const Complex<Real>* roots, int64_t root_step, int64_t half, int64_t lines,
              Planes<Real> output) {
  sweep(UntangleStep<Real>{roots, root_step, half, lines, input, output}, 1, half);
}

template <class Real>
void scale(Real* values, int64_t count, Real factor) {
  const hn::ScalableTag<Real> d;
  const int64_t lanes = hn::Lanes(d);
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes)
    hn::StoreU(canonical_lanes(hn::Mul(hn::LoadU(d, values + i), hn::Set(d, factor))), d, values + i);
  for (; i < count; ++i) values[i] = canonical(values[i] * factor);
}

}  // namespace

template <class Real>
FftLoops<Real> fft_loops() {
  return {run_stage<Real>, multiply_lines<Real>, untangle<Real>, scale<Real>};
}

}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::cpu {

template <class Real>
FftLoops<Real> fft_loops() {
  return RUNNEL_FOR_TARGET(fft_loops<Real>)();
}
template FftLoops<float> fft_loops();
template FftLoops<double> fft_loops();

}  // namespace runnel::cpu
#endif
