#include "kernels/cpu/signal/fft.h"

#include "geometry/signal.h"
#include "kernels/cpu/signal/fft_plan.h"
#include "numerics/scalar.h"

namespace runnel::cpu {
namespace {

// Lines are interleaved to fill the vectors of the first stages, as long as they fit in the second-level cache.
constexpr int64_t kMaxInterleavedLines = 16;
constexpr int64_t kWorkBytes = 256 * 1024;

// One of several interleaved lines.
template <class Real>
struct Line {
  Planes<Real> planes;
  int64_t stride;

  Complex<Real> get(int64_t j) const { return planes.get(j * stride); }
  void set(int64_t j, Complex<Real> value) const { planes.set(j * stride, value); }
};

// Transforms, without scaling, what `load` puts in each line, and hands the result to `store`.
template <class Real>
void transform_lines(KernelContext& context, const FftPlan<Real>& plan, Direction direction, int64_t count,
                     Callback<int64_t, Line<Real>> load, Callback<int64_t, Line<Real>> store) {
  int64_t most_lines = kMaxInterleavedLines;
  while (most_lines > 1 && plan.work_length() * most_lines * 4 * int64_t{sizeof(Real)} > kWorkBytes) most_lines /= 4;
  if (most_lines > count) most_lines = count;
  context.parallel_for(
      ceil_div(count, most_lines), plan.work_length() * most_lines * 12, [&](int64_t first, int64_t last) {
        // The odd cache line keeps the planes from falling in the same cache sets.
        const int64_t plane_size = plan.work_length() * most_lines + 16;
        const std::unique_ptr<Real[]> memory(new Real[4 * plane_size]);
        Planes<Real> data{memory.get(), memory.get() + plane_size};
        Planes<Real> spare = data.from(2 * plane_size);
        for (int64_t start = first * most_lines; start < last * most_lines; start += most_lines) {
          const int64_t lines = count - start < most_lines ? count - start : most_lines;
          const auto line = [&](int64_t i) {
            return Line<Real>{(direction == Direction::kInverse ? data.swapped() : data).from(i), lines};
          };
          for (int64_t i = 0; i < lines; ++i) load(start + i, line(i));
          plan.forward(lines, data, spare);
          for (int64_t i = 0; i < lines; ++i) store(start + i, line(i));
        }
      });
}

template <class Real>
Complex<Real> scaled(Complex<Real> value, Real factor) {
  return canonical(Complex<Real>{value.re * factor, value.im * factor});
}

// A real signal of even length is transformed as half as many complex values. With `mirror` from the opposite bin, this
// turns a bin of either spectrum into twice that of the other; going back, `root` is negated and conjugated.
template <class Real>
Complex<Real> untangle(Complex<Real> bin, Complex<Real> mirror, Complex<Real> root) {
  const Complex<Real> even = add(bin, conjugate(mirror));
  const Complex<Real> odd = multiply(subtract(bin, conjugate(mirror)), root);
  return {even.re + odd.im, even.im - odd.re};
}

}  // namespace

template <class Real>
void Fourier<Real>::complex(KernelContext& context, Direction direction, const Complex<Real>* input, AxisSplit split,
                            Complex<Real>* output) {
  const auto start_of = [&](int64_t line) {
    return line / split.inner * split.length * split.inner + line % split.inner;
  };
  const Real scale = direction == Direction::kInverse ? 1 / static_cast<Real>(split.length) : 1;
  transform_lines<Real>(
      context, *FftPlan<Real>::cached(split.length), direction, split.outer * split.inner,
      [&](int64_t index, Line<Real> line) {
        const Complex<Real>* values = input + start_of(index);
        for (int64_t j = 0; j < split.length; ++j) line.set(j, values[j * split.inner]);
      },
      [&](int64_t index, Line<Real> line) {
        Complex<Real>* results = output + start_of(index);
        for (int64_t k = 0; k < split.length; ++k) results[k * split.inner] = scaled(line.get(k), scale);
      });
}

template <class Real>
void Fourier<Real>::real_forward(KernelContext& context, const Real* input, int64_t rows, int64_t length,
                                 Complex<Real>* output) {
  const bool is_packed = length % 2 == 0;
  const int64_t half = length / 2;
  const auto plan = FftPlan<Real>::cached(is_packed ? half : length);
  const Complex<Real>* roots = plan->half_turn();
  transform_lines<Real>(
      context, *plan, Direction::kForward, rows,
      [&](int64_t row, Line<Real> line) {
        const Real* samples = input + row * length;
        if (is_packed) {
          for (int64_t j = 0; j < half; ++j) line.set(j, {samples[2 * j], samples[2 * j + 1]});
        } else {
          for (int64_t j = 0; j < length; ++j) line.set(j, {samples[j], 0});
        }
      },
      [&](int64_t row, Line<Real> line) {
        Complex<Real>* bins = output + row * half_spectrum_length(length);
        const Complex<Real> first = line.get(0);
        if (is_packed) {
          bins[0] = {canonical(first.re + first.im), 0};
          bins[half] = {canonical(first.re - first.im), 0};
          for (int64_t k = 1; k < half; ++k)
            bins[k] = scaled(untangle(line.get(k), line.get(half - k), roots[k]), Real(0.5));
        } else {
          bins[0] = {canonical(first.re), 0};
          for (int64_t k = 1; k <= half; ++k) bins[k] = canonical(line.get(k));
        }
      });
}

template <class Real>
void Fourier<Real>::real_inverse(KernelContext& context, const Complex<Real>* input, int64_t rows, int64_t length,
                                 Real* output) {
  const bool is_packed = length % 2 == 0;
  const int64_t half = length / 2;
  const auto plan = FftPlan<Real>::cached(is_packed ? half : length);
  const Complex<Real>* roots = plan->half_turn();
  const Real scale = 1 / static_cast<Real>(length);
  transform_lines<Real>(
      context, *plan, Direction::kInverse, rows,
      [&](int64_t row, Line<Real> line) {
        const Complex<Real>* bins = input + row * half_spectrum_length(length);
        if (is_packed) {
          line.set(0, {bins[0].re + bins[half].re, bins[0].re - bins[half].re});
          for (int64_t k = 1; k < half; ++k) line.set(k, untangle(bins[k], bins[half - k], roots[half - k]));
        } else {
          line.set(0, {bins[0].re, 0});
          for (int64_t k = 1; k <= half; ++k) {
            line.set(k, bins[k]);
            line.set(length - k, conjugate(bins[k]));
          }
        }
      },
      [&](int64_t row, Line<Real> line) {
        Real* samples = output + row * length;
        if (is_packed) {
          for (int64_t j = 0; j < half; ++j) {
            const Complex<Real> pair = scaled(line.get(j), scale);
            samples[2 * j] = pair.re;
            samples[2 * j + 1] = pair.im;
          }
        } else {
          for (int64_t j = 0; j < length; ++j) samples[j] = canonical(line.get(j).re * scale);
        }
      });
}

template struct Fourier<float>;
template struct Fourier<double>;

}  // namespace runnel::cpu
