// Complex and real Fourier transforms: the steps before and after a plan's.
#include "kernels/common/fourier.h"

#include "geometry/signal.h"
#include "kernels/cuda/signal/fft_plan.cuh"
#include "numerics/fourier.h"

namespace runnel::device {

using namespace cuda;

namespace {

#define RUNNEL_FORMULA __device__ __forceinline__
#include "numerics/formulas/butterflies.inc"
#undef RUNNEL_FORMULA

// A rule gives element k of each row.
template <class Rule, class T>
__global__ void apply_rule(Rule rule, Divisor<uint64_t> length, int64_t count, T* output) {
  for (int64_t i = first_item(); i < count; i += item_step()) {
    auto row = static_cast<uint64_t>(i);
    const auto k = static_cast<int64_t>(length.split(row));
    const T value = rule(static_cast<int64_t>(row), k);
    output[i] = canonical(value);
  }
}

template <class Rule, class T>
const T* write_rows(const KernelContext& context, const Rule& rule, int64_t rows, int64_t length, T* output) {
  launch(context, apply_rule<Rule, T>, grid_for(rows * length), rule, Divisor<uint64_t>(length), rows * length, output);
  return output;
}

template <class Real>
struct Scaled {
  __device__ Complex<Real> operator()(int64_t /*row*/, int64_t k) const { return values[k].times(factor); }

  Values<Real> values;
  Real factor;
};

// From the transform of an even signal's pairs, whose value 0 holds both real bins.
template <class Real>
struct SpectrumFromPairs {
  __device__ Complex<Real> operator()(int64_t row, int64_t k) const {
    const int64_t start = row * half;
    const Number<Real> first = pairs[start];
    const Number<Real> twice = k == 0 || k == half
                                   ? Number<Real>{{2 * (k == 0 ? first.re + first.im : first.re - first.im), 0}}
                                   : untangle_bin(pairs[start + k], pairs[start + half - k], half_turn[k]);
    return twice.times(Real{0.5});
  }

  Values<Real> pairs;
  int64_t half;
  const Complex<Real>* half_turn;
};

template <class Real>
struct PairsFromSpectrum {
  __device__ Complex<Real> operator()(int64_t row, int64_t k) const {
    const Number<Real> bin = spectrum[row * (half + 1) + k];
    const Number<Real> mirror = spectrum[row * (half + 1) + half - k];
    if (k == 0) return {bin.re + mirror.re, bin.re - mirror.re};
    return untangle_bin(bin, mirror, half_turn[half - k]);
  }

  Values<Real> spectrum;
  int64_t half;
  const Complex<Real>* half_turn;
};

// The other four serve odd lengths, whose signals are transformed as complex ones.
template <class Real>
struct AsComplex {
  __device__ Complex<Real> operator()(int64_t /*row*/, int64_t k) const { return {samples[k], 0}; }

  const Real* samples;
};

template <class Real>
struct HalfSpectrum {
  __device__ Complex<Real> operator()(int64_t row, int64_t k) const {
    const Number<Real> bin = whole[row * length + k];
    return {bin.re, k == 0 ? 0 : bin.im};
  }

  Values<Real> whole;
  int64_t length;
};

template <class Real>
struct WholeSpectrum {
  __device__ Complex<Real> operator()(int64_t row, int64_t k) const {
    const int64_t bins = half_spectrum_length(length);
    if (k >= bins) return conjugate(half[row * bins + length - k]);
    return {half[row * bins + k].re, k == 0 ? 0 : half[row * bins + k].im};
  }

  const Complex<Real>* half;
  int64_t length;
};

template <class Real>
struct ScaledRealPart {
  __device__ Real operator()(int64_t /*row*/, int64_t k) const { return values[k].re * factor; }

  Values<Real> values;
  Real factor;
};

}  // namespace

template <class Real>
void Fourier<Real>::complex(KernelContext& context, FourierDirection direction, const Complex<Real>* input,
                            AxisSplit split, Complex<Real>* output) {
  const FftPlan<Real> plan(context, split.length);
  const Scaled<Real> result =
      direction == FourierDirection::kForward
          ? Scaled<Real>{plan.forward({input}, split.outer, split.inner), 1}
          : Scaled<Real>{plan.inverse({input}, split.outer, split.inner), 1 / static_cast<Real>(split.length)};
  write_rows(context, result, 1, split.outer * split.length * split.inner, output);
}

template <class Real>
void Fourier<Real>::real_forward(KernelContext& context, const Real* input, int64_t rows, int64_t length,
                                 Complex<Real>* output) {
  const int64_t bins = half_spectrum_length(length);
  if (length % 2 == 0) {
    const FftPlan<Real> plan(context, length / 2);
    const Values<Real> pairs = plan.forward({reinterpret_cast<const Complex<Real>*>(input)}, rows);
    write_rows(context, SpectrumFromPairs<Real>{pairs, length / 2, plan.half_turn()}, rows, bins, output);
  } else {
    const auto* signal =
        write_rows(context, AsComplex<Real>{input}, 1, rows * length, context.scratch<Complex<Real>>(rows * length));
    write_rows(context, HalfSpectrum<Real>{FftPlan<Real>(context, length).forward({signal}, rows), length}, rows, bins,
               output);
  }
}

template <class Real>
void Fourier<Real>::real_inverse(KernelContext& context, const Complex<Real>* input, int64_t rows, int64_t length,
                                 Real* output) {
  const Real scale = 1 / static_cast<Real>(length);
  const int64_t points = length % 2 == 0 ? length / 2 : length;
  const FftPlan<Real> plan(context, points);
  auto* spectrum = context.scratch<Complex<Real>>(rows * points);
  if (length % 2 == 0) {
    write_rows(context, PairsFromSpectrum<Real>{{input}, points, plan.half_turn()}, rows, points, spectrum);
    write_rows(context, Scaled<Real>{plan.inverse({spectrum}, rows), scale}, 1, rows * points,
               reinterpret_cast<Complex<Real>*>(output));
  } else {
    write_rows(context, WholeSpectrum<Real>{input, length}, rows, points, spectrum);
    write_rows(context, ScaledRealPart<Real>{plan.inverse({spectrum}, rows), scale}, 1, rows * points, output);
  }
}

template struct Fourier<float>;
template struct Fourier<double>;

}  // namespace runnel::device
