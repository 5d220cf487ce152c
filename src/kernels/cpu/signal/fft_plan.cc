#include "kernels/cpu/signal/fft_plan.h"

#include <cstring>
#include <utility>

#include "kernels/cpu/signal/table_cache.h"
#include "numerics/fourier.h"

namespace runnel::cpu {
namespace {

constexpr int kCachedPlans = 16;
// The plan of a longer transform is too large to keep for the life of the process.
constexpr int64_t kMaxCachedLength = int64_t{1} << 20;

}  // namespace

template <class Real>
FftPlan<Real>::FftPlan(int64_t length) : length_(length), half_turn_(length + 1) {
  for (int64_t k = 0; 2 * k <= length; ++k) write_half_turn(k, length, half_turn_.data());
  const std::vector<int> radices = radices_of(length);
  if (length > 1 && radices.empty()) {
    plan_convolution();
  } else {
    plan_stages(radices);
  }
}

template <class Real>
std::shared_ptr<const FftPlan<Real>> FftPlan<Real>::cached(int64_t length) {
  if (length > kMaxCachedLength) return std::make_shared<const FftPlan>(length);
  // Never destroyed, because another thread may still be computing while the process exits.
  static auto* const cache = new TableCache<int64_t, FftPlan, kCachedPlans>;
  return cache->get(length);
}

template <class Real>
Complex<Real> FftPlan<Real>::root(int64_t turn) const {
  return root_from_half_turn(half_turn_.data(), length_, turn);
}

template <class Real>
void FftPlan<Real>::plan_stages(const std::vector<int>& radices) {
  // The stages point into the tables. Their twiddles number length - 1 in all.
  stage_tables_.reserve(length_ + radices.size() * kMaxRadix);
  int64_t remaining = length_;
  for (const int radix : radices) {
    const int64_t groups = remaining / radix;
    const Complex<Real>* roots = stage_tables_.data() + stage_tables_.size();
    for (int k = 0; k < radix; ++k) stage_tables_.push_back(root(2 * length_ / radix * k));
    const int64_t step = 2 * length_ / remaining;
    for (int64_t group = 0; group < groups; ++group) {
      for (int k = 1; k < radix; ++k) stage_tables_.push_back(root(step * group * k));
    }
    stages_.push_back({radix, groups, roots + radix, roots});
    remaining = groups;
  }
}

template <class Real>
void FftPlan<Real>::plan_convolution() {
  const int64_t padded = convolution_length(length_);
  padded_ = cached(padded);

  std::vector<Real> memory(4 * padded);
  Planes<Real> filter{memory.data(), memory.data() + padded};
  Planes<Real> spare = filter.from(2 * padded);
  chirp_.resize(length_);
  for (int64_t j = 0, square = 0; j < length_; square = (square + 2 * j + 1) % (2 * length_), ++j) {
    chirp_[j] = root(square);
    filter.set(j, conjugate(chirp_[j]));
    filter.set((padded - j) % padded, conjugate(chirp_[j]));
  }
  padded_->forward(1, filter, spare);
  filter_spectrum_.resize(padded);
  const Real scale = 1 / static_cast<Real>(padded);
  for (int64_t k = 0; k < padded; ++k) filter_spectrum_[k] = {filter.re[k] * scale, filter.im[k] * scale};
}

template <class Real>
void FftPlan<Real>::forward(int64_t lines, Planes<Real>& data, Planes<Real>& spare) const {
  if (padded_) return convolve(lines, data, spare);
  int64_t width = lines;
  for (const FftStage<Real>& stage : stages_) {
    loops_.run_stage(stage, width, data, spare);
    std::swap(data, spare);
    width *= stage.radix;
  }
}

template <class Real>
void FftPlan<Real>::convolve(int64_t lines, Planes<Real>& data, Planes<Real>& spare) const {
  const auto multiply_by = [&](const std::vector<Complex<Real>>& factors) {
    loops_.multiply(data, factors.data(), std::ssize(factors), lines, spare);
    std::swap(data, spare);
  };
  multiply_by(chirp_);
  const size_t padding = (work_length() - length_) * lines * sizeof(Real);
  std::memset(data.re + length_ * lines, 0, padding);
  std::memset(data.im + length_ * lines, 0, padding);
  padded_->forward(lines, data, spare);
  multiply_by(filter_spectrum_);
  data = data.swapped();
  padded_->forward(lines, data, spare);
  data = data.swapped();
  multiply_by(chirp_);
}

template class FftPlan<float>;
template class FftPlan<double>;

}  // namespace runnel::cpu
