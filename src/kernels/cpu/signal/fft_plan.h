// The complex FFT of one length. Its arithmetic depends on that length alone.
#pragma once

#include <memory>
#include <vector>

#include "kernels/cpu/signal/butterflies.h"

namespace runnel::cpu {

template <class Real>
class FftPlan {
 public:
  // The length is positive.
  explicit FftPlan(int64_t length);
  FftPlan(const FftPlan&) = delete;
  FftPlan& operator=(const FftPlan&) = delete;
  static std::shared_ptr<const FftPlan> cached(int64_t length);

  const FftLoops<Real>& loops() const { return loops_; }
  int64_t length() const { return length_; }
  // The values per line that each plane must have room for.
  int64_t work_length() const { return padded_ ? padded_->length() : length_; }
  // unit_root(k, 2 * length) for k up to the length, which split a real signal's packed transform.
  const Complex<Real>* half_turn() const { return half_turn_.data(); }

  // Transforms interleaved lines. The two buffers may be exchanged, and the result is in `data`.
  void forward(int64_t lines, Planes<Real>& data, Planes<Real>& spare) const;

 private:
  Complex<Real> root(int64_t turn) const;
  void plan_stages(const std::vector<int>& radices);
  void plan_convolution();
  void convolve(int64_t lines, Planes<Real>& data, Planes<Real>& spare) const;

  int64_t length_;
  FftLoops<Real> loops_ = fft_loops<Real>();
  std::vector<Complex<Real>> half_turn_;
  std::vector<FftStage<Real>> stages_;
  std::vector<Complex<Real>> stage_tables_;

  // A length with a large prime factor becomes a convolution with a chirp, as Bluestein showed.
  std::shared_ptr<const FftPlan> padded_;
  std::vector<Complex<Real>> chirp_;
  std::vector<Complex<Real>> filter_spectrum_;
};

}  // namespace runnel::cpu
