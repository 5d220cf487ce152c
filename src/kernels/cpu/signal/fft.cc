// Fourier transforms of many lines, on the session's threads.
#include <cstring>
#include <utility>

#include "geometry/signal.h"
#include "kernels/common/fourier.h"
#include "kernels/cpu/signal/fft_plan.h"
#include "numerics/scalar.h"

namespace runnel::device {

using namespace cpu;

namespace {

// Lines are interleaved to fill the vectors of the first stages, as long as they fit in the second-level cache.
constexpr int64_t kMaxLines = 16;
constexpr int64_t kWorkBytes = 512 * 1024;

// Four rows of four values change places with their columns, by shuffles that every CPU has.
template <class Real>
RUNNEL_INLINE void transpose_four(const Real* const (&from)[4], Real* const (&to)[4]) {
  using Four [[gnu::vector_size(4 * sizeof(Real))]] = Real;
  Four rows[4];
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) std::memcpy(&rows[i], from[i], sizeof(Four));
  const Four low[2] = {{rows[0][0], rows[1][0], rows[0][1], rows[1][1]},
                       {rows[2][0], rows[3][0], rows[2][1], rows[3][1]}};
  const Four high[2] = {{rows[0][2], rows[1][2], rows[0][3], rows[1][3]},
                        {rows[2][2], rows[3][2], rows[2][3], rows[3][3]}};
  const Four columns[4] = {{low[0][0], low[0][1], low[1][0], low[1][1]},
                           {low[0][2], low[0][3], low[1][2], low[1][3]},
                           {high[0][0], high[0][1], high[1][0], high[1][1]},
                           {high[0][2], high[0][3], high[1][2], high[1][3]}};
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) std::memcpy(to[i], &columns[i], sizeof(Four));
}

// A few consecutive lines of a tensor, interleaved in work memory.
template <class Real>
class LineBatch {
 public:
  LineBatch(const FftPlan<Real>& plan, int64_t most_lines)
      : plan_(plan),
        // Room for a real signal's last bin. The odd cache line keeps the planes out of each other's cache sets.
        plane_size_((plan.work_length() + 1) * most_lines + 16),
        memory_(new Real[4 * plane_size_ + 16]) {
    Real* aligned = memory_.get() + (-reinterpret_cast<uintptr_t>(memory_.get()) % 64) / sizeof(Real);
    data_ = {aligned, aligned + plane_size_};
    spare_ = data_.from(2 * plane_size_);
  }

  void select(int64_t first, int64_t lines) {
    first_ = first;
    lines_ = lines;
  }
  int64_t first() const { return first_; }
  int64_t lines() const { return lines_; }
  Complex<Real> get(int64_t j, int64_t line) const { return data_.get(j * lines_ + line); }
  void set(int64_t j, int64_t line, Complex<Real> value) const { data_.set(j * lines_ + line, value); }

  // The tensor is [outer, length, inner] pairs of a real and an imaginary part.
  void load(const Real* pairs, int64_t length, int64_t inner = 1) const { move(pairs, length, inner); }
  void store(Real* pairs, int64_t length, Real factor, int64_t inner = 1) const {
    plan_.loops().scale(data_.re, length * lines_, factor);
    plan_.loops().scale(data_.im, length * lines_, factor);
    move(pairs, length, inner);
  }

  // Without scaling.
  void transform(FourierDirection direction) {
    if (direction == FourierDirection::kInverse) data_ = data_.swapped();
    plan_.forward(lines_, data_, spare_);
    if (direction == FourierDirection::kInverse) data_ = data_.swapped();
  }

  // From the transform of a real signal's pairs to twice its spectrum, or back. The two real bins share value 0.
  void untangle(FourierDirection direction) {
    const int64_t half = plan_.length();
    const bool is_forward = direction == FourierDirection::kForward;
    plan_.loops().untangle(data_, plan_.half_turn() + (is_forward ? 0 : half), is_forward ? 1 : -1, half, lines_,
                           spare_);
    for (int64_t line = 0; line < lines_; ++line) {
      const Real a = data_.re[line];
      const Real b = is_forward ? data_.im[line] : data_.re[half * lines_ + line];
      if (is_forward) {
        spare_.set(line, {2 * (a + b), 0});
        spare_.set(half * lines_ + line, {2 * (a - b), 0});
      } else {
        spare_.set(line, {a + b, a - b});
      }
    }
    std::swap(data_, spare_);
  }

 private:
  // Out of the tensor if it is const, and otherwise into it.
  template <class Part>
  void move(Part* pairs, int64_t length, int64_t inner) const {
    Part* starts[kMaxLines];
    for (int64_t line = 0; line < lines_; ++line) {
      const int64_t column = (first_ + line) % inner;
      starts[line] = pairs + 2 * ((first_ + line - column) * length + column);
    }
    int64_t j = 0;
    if (std::is_same_v<Real, float> && inner == 1 && lines_ % 4 == 0) {
      for (; j + 2 <= length; j += 2) {
        for (int64_t line = 0; line < lines_; line += 4) {
          Part* const in_tensor[4] = {starts[line] + 2 * j, starts[line + 1] + 2 * j, starts[line + 2] + 2 * j,
                                      starts[line + 3] + 2 * j};
          const Planes<Real> at = data_.from(j * lines_ + line);
          Real* const in_planes[4] = {at.re, at.im, at.re + lines_, at.im + lines_};
          if constexpr (std::is_const_v<Part>) {
            transpose_four<Real>(in_tensor, in_planes);
          } else {
            transpose_four<Real>(in_planes, in_tensor);
          }
        }
      }
    }
    for (; j < length; ++j) {
      for (int64_t line = 0; line < lines_; ++line) {
        Part* pair = starts[line] + 2 * j * inner;
        if constexpr (std::is_const_v<Part>) {
          set(j, line, {pair[0], pair[1]});
        } else {
          pair[0] = get(j, line).re;
          pair[1] = get(j, line).im;
        }
      }
    }
  }

  const FftPlan<Real>& plan_;
  int64_t plane_size_;
  std::unique_ptr<Real[]> memory_;
  Planes<Real> data_;
  Planes<Real> spare_;
  int64_t first_ = 0;
  int64_t lines_ = 0;
};

// Calls `work` on batches that cover `count` lines, each with a complex transform of this length.
template <class Real>
void for_each_batch(KernelContext& context, int64_t length, int64_t count, Callback<LineBatch<Real>&> work) {
  const auto plan = FftPlan<Real>::cached(length);
  int64_t most_lines = kMaxLines * sizeof(float) / sizeof(Real);  // one vector of the widest target
  while (most_lines > 1 && plan->work_length() * most_lines * 4 * int64_t{sizeof(Real)} > kWorkBytes) most_lines /= 2;
  most_lines = minimum(most_lines, count);
  context.parallel_for(ceil_div(count, most_lines), plan->work_length() * most_lines * 10,
                       [&](int64_t first, int64_t last) {
                         LineBatch<Real> batch(*plan, most_lines);
                         for (int64_t start = first * most_lines; start < last * most_lines; start += most_lines) {
                           batch.select(start, minimum(count - start, most_lines));
                           work(batch);
                         }
                       });
}

}  // namespace

template <class Real>
void Fourier<Real>::complex(KernelContext& context, FourierDirection direction, const Complex<Real>* input,
                            AxisSplit split, Complex<Real>* output) {
  const Real scale = direction == FourierDirection::kInverse ? 1 / static_cast<Real>(split.length) : 1;
  for_each_batch<Real>(context, split.length, split.outer * split.inner, [&](LineBatch<Real>& batch) {
    batch.load(reinterpret_cast<const Real*>(input), split.length, split.inner);
    batch.transform(direction);
    batch.store(reinterpret_cast<Real*>(output), split.length, scale, split.inner);
  });
}

template <class Real>
void Fourier<Real>::real_forward(KernelContext& context, const Real* input, int64_t rows, int64_t length,
                                 Complex<Real>* output) {
  const int64_t bins = half_spectrum_length(length);
  if (length % 2 == 0) {
    return for_each_batch<Real>(context, length / 2, rows, [&](LineBatch<Real>& batch) {
      batch.load(input, length / 2);
      batch.transform(FourierDirection::kForward);
      batch.untangle(FourierDirection::kForward);
      batch.store(reinterpret_cast<Real*>(output), bins, 0.5);
    });
  }
  for_each_batch<Real>(context, length, rows, [&](LineBatch<Real>& batch) {
    for (int64_t line = 0; line < batch.lines(); ++line) {
      for (int64_t j = 0; j < length; ++j) batch.set(j, line, {input[(batch.first() + line) * length + j], 0});
    }
    batch.transform(FourierDirection::kForward);
    for (int64_t line = 0; line < batch.lines(); ++line) batch.set(0, line, {batch.get(0, line).re, 0});
    batch.store(reinterpret_cast<Real*>(output), bins, 1);
  });
}

template <class Real>
void Fourier<Real>::real_inverse(KernelContext& context, const Complex<Real>* input, int64_t rows, int64_t length,
                                 Real* output) {
  const int64_t bins = half_spectrum_length(length);
  const Real scale = 1 / static_cast<Real>(length);
  if (length % 2 == 0) {
    return for_each_batch<Real>(context, length / 2, rows, [&](LineBatch<Real>& batch) {
      batch.load(reinterpret_cast<const Real*>(input), bins);
      batch.untangle(FourierDirection::kInverse);
      batch.transform(FourierDirection::kInverse);
      batch.store(output, length / 2, scale);
    });
  }
  for_each_batch<Real>(context, length, rows, [&](LineBatch<Real>& batch) {
    batch.load(reinterpret_cast<const Real*>(input), bins);
    for (int64_t line = 0; line < batch.lines(); ++line) {
      batch.set(0, line, {batch.get(0, line).re, 0});
      for (int64_t k = 1; k < bins; ++k) batch.set(length - k, line, conjugate(batch.get(k, line)));
    }
    batch.transform(FourierDirection::kInverse);
    for (int64_t line = 0; line < batch.lines(); ++line) {
      Real* samples = output + (batch.first() + line) * length;
      for (int64_t j = 0; j < length; ++j) samples[j] = canonical(batch.get(j, line).re * scale);
    }
  });
}

template struct Fourier<float>;
template struct Fourier<double>;

}  // namespace runnel::device
