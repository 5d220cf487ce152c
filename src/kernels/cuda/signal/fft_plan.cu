// A Stockham FFT with a launch for each stage, and Bluestein's convolution for lengths with a large prime factor.
#include "kernels/cuda/signal/fft_plan.cuh"
#include "numerics/fourier.h"

namespace runnel::cuda {
namespace {

#define RUNNEL_FORMULA __device__ __forceinline__
#include "numerics/formulas/butterflies.inc"
#undef RUNNEL_FORMULA

template <class Real>
__global__ void fill_half_turn(int64_t length, Complex<Real>* half_turn) {
  for (int64_t k = first_item(); 2 * k <= length; k += item_step()) write_half_turn(k, length, half_turn);
}

// Reads [outer, radix, groups, width] and writes [outer, groups, radix, width].
template <class Real>
struct Stage {
  int radix;
  Divisor<uint64_t> groups;
  Divisor<uint64_t> width;
  int64_t length;
  int64_t root_step;  // these two count turns in `half_turn`
  int64_t twiddle_step;
  const Complex<Real>* half_turn;
  Values<Real> input;
  Complex<Real>* output;
};

template <class Real>
struct Butterfly {
  __device__ __forceinline__ Number<Real> read(int j) const {
    return stage.input[source + j * stage.groups.value() * stage.width.value()];
  }
  __device__ __forceinline__ void write(int k, Number<Real> value) const {
    stage.output[target + k * stage.width.value()] = value;
  }
  __device__ __forceinline__ void write_turned(int k, Number<Real> value) const {
    write(k, value.times(root_from_half_turn(stage.half_turn, stage.length, twiddle_turn * k)));
  }
  __device__ __forceinline__ Complex<Real> root(int turn) const {
    return root_from_half_turn(stage.half_turn, stage.length, stage.root_step * turn);
  }

  const Stage<Real>& stage;
  uint64_t source;
  uint64_t target;
  int64_t twiddle_turn;
};

template <class Real>
__global__ void run_stage(const __grid_constant__ Stage<Real> stage, int64_t count) {
  for (int64_t i = first_item(); i < count; i += item_step()) {
    auto outer = static_cast<uint64_t>(i);
    const uint64_t column = stage.width.split(outer);
    const uint64_t group = stage.groups.split(outer);
    const uint64_t start = outer * stage.radix * stage.groups.value() * stage.width.value() + column;
    run_butterfly(
        Butterfly<Real>{stage, start + group * stage.width.value(), start + group * stage.radix * stage.width.value(),
                        stage.twiddle_step * static_cast<int64_t>(group)},
        stage.radix);
  }
}

// The filter is the chirp's conjugate, on both sides of 0 in a cycle of `padded` values.
template <class Real>
__global__ void fill_chirp(const Complex<Real>* half_turn, int64_t length, int64_t padded, Complex<Real>* chirp,
                           Complex<Real>* filter) {
  for (int64_t i = first_item(); i < padded; i += item_step()) {
    const auto j = static_cast<uint64_t>(minimum(i, padded - i));
    const Complex<Real> root = root_from_half_turn(half_turn, length, static_cast<int64_t>(j * j % (2 * length)));
    if (i < length) chirp[i] = root;
    filter[i] = j < length ? conjugate(root) : Complex<Real>{};
  }
}

// Multiplies value j of each line by factors[j] * scale, and cuts the line or pads it with zeros.
template <class Real>
__global__ void multiply_lines(Values<Real> input, int64_t length, Values<Real> factors, Real scale,
                               Divisor<uint64_t> new_length, Divisor<uint64_t> inner, int64_t count,
                               Complex<Real>* output) {
  for (int64_t i = first_item(); i < count; i += item_step()) {
    auto outer = static_cast<uint64_t>(i);
    const uint64_t column = inner.split(outer);
    const auto j = static_cast<int64_t>(new_length.split(outer));
    output[i] = j < length ? input[(outer * length + j) * inner.value() + column].times(factors[j].times(scale))
                           : Number<Real>::zero();
  }
}

}  // namespace

template <class Real>
FftPlan<Real>::FftPlan(KernelContext& context, int64_t length)
    : context_(context), length_(length), half_turn_(context.scratch<Complex<Real>>(length + 1)) {
  launch(context, fill_half_turn<Real>, grid_for(length / 2 + 1), length, half_turn_);
}

template <class Real>
Values<Real> FftPlan<Real>::forward(Values<Real> input, int64_t outer, int64_t inner) const {
  if (length_ == 1) return input;
  const std::vector<int> radices = radices_of(length_);
  if (radices.empty()) return convolve(input, outer, inner);
  const int64_t size = outer * length_ * inner;
  auto* target = context_.scratch<Complex<Real>>(size);
  auto* spare = radices.size() > 1 ? context_.scratch<Complex<Real>>(size) : nullptr;
  int64_t remaining = length_;
  for (const int radix : radices) {
    const Stage<Real> stage{radix,
                            Divisor<uint64_t>(remaining / radix),
                            Divisor<uint64_t>(length_ / remaining * inner),
                            length_,
                            2 * length_ / radix,
                            2 * length_ / remaining,
                            half_turn_,
                            input,
                            target};
    launch(context_, run_stage<Real>, grid_for(size / radix), stage, size / radix);
    input = {target};
    std::swap(target, spare);
    remaining /= radix;
  }
  return input;
}

template <class Real>
Values<Real> FftPlan<Real>::convolve(Values<Real> input, int64_t outer, int64_t inner) const {
  const int64_t padded = convolution_length(length_);
  const FftPlan plan(context_, padded);
  auto* chirp = context_.scratch<Complex<Real>>(length_);
  auto* filter = context_.scratch<Complex<Real>>(padded);
  launch(context_, fill_chirp<Real>, grid_for(padded), half_turn_, length_, padded, chirp, filter);

  // The transforms leave their results elsewhere, so one buffer serves all three products.
  auto* product = context_.scratch<Complex<Real>>(checked_multiply(outer * inner, padded));
  const auto multiplied = [&](Values<Real> lines, int64_t length, Values<Real> factors, Real scale,
                              int64_t new_length) {
    const int64_t count = outer * new_length * inner;
    launch(context_, multiply_lines<Real>, grid_for(count), lines, length, factors, scale,
           Divisor<uint64_t>(new_length), Divisor<uint64_t>(inner), count, product);
    return Values<Real>{product};
  };
  Values<Real> lines = plan.forward(multiplied(input, length_, {chirp}, 1, padded), outer, inner);
  lines = multiplied(lines, padded, plan.forward({filter}, 1), 1 / static_cast<Real>(padded), padded);
  return multiplied(plan.inverse(lines, outer, inner), padded, {chirp}, 1, length_);
}

template class FftPlan<float>;
template class FftPlan<double>;

}  // namespace runnel::cuda
