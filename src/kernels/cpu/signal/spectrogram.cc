#include "kernels/common/spectrogram.h"

#include <utility>
#include <vector>

#include "backend/kernel_table.h"
#include "kernels/common/fourier.h"
#include "kernels/cpu/signal/table_cache.h"

namespace runnel::cpu {
namespace {

struct HannWindow {
  explicit HannWindow(int64_t length) : weights(length) {
    for (int64_t i = 0; i < length; ++i) weights[i] = hann_weight(i, length);
  }

  std::vector<double> weights;
};

class AudioSpectrogram : SpectrogramKernel {
 public:
  using SpectrogramKernel::SpectrogramKernel;

  void operator()(KernelContext& context) const {
    const TensorView audio = context.input(0);
    const MutableTensorView output = allocate_output(context);
    if (output.size() == 0) return;
    const int64_t channels = output.dim(0);
    const int64_t frame_count = output.dim(1);
    const int64_t bin_count = output.dim(2);
    const int64_t length = frames_.padded_length;
    const auto window = window_.get(frames_.window);
    context.parallel_for(channels * frame_count, length * 12, [&](int64_t first, int64_t last) {
      const int64_t batch = last - first < kFramesAtOnce ? last - first : kFramesAtOnce;
      std::vector<double> frames(batch * length);
      std::vector<Complex128> bins(batch * bin_count);
      for (; first < last; first += batch) {
        const int64_t rows = last - first < batch ? last - first : batch;
        for (int64_t row = 0; row < rows; ++row) {
          const int64_t start = (first + row) % frame_count * frames_.stride;
          const float* samples = audio.data<float>() + start * channels + (first + row) / frame_count;
          for (int64_t i = 0; i < frames_.window; ++i)
            frames[row * length + i] = samples[i * channels] * window->weights[i];
        }
        device::Fourier<double>::real_forward(context, frames.data(), rows, length, bins.data());
        float* levels = output.data<float>() + first * bin_count;
        for (int64_t i = 0; i < rows * bin_count; ++i) levels[i] = bin_level(bins[i], is_squared_);
      }
    });
  }

 private:
  static constexpr int64_t kFramesAtOnce = 8;

  mutable TableCache<int64_t, HannWindow, 1> window_;
};

// The tables of a MelCepstrum.
class CepstrumTables {
 public:
  using BinsAndRate = std::pair<int64_t, int64_t>;

  CepstrumTables(BinsAndRate /*key*/, const MelCepstrum& cepstrum)
      : bands_(cepstrum.bands), cosines_(checked_multiply(cepstrum.coefficients, bands_)) {
    for (int64_t bin = 0; bin < cepstrum.bins; ++bin) {
      if (cepstrum.uses(bin)) shares_.push_back(cepstrum.share(bin, shares_.empty() ? 0 : shares_.back().lower_peak));
    }
    for (int64_t i = 0; i < std::ssize(cosines_); ++i) cosines_[i] = cepstrum.cosine(i / bands_, i % bands_);
  }

  // `peaks` has room for bands + 2 values.
  void compute(const float* powers, double* peaks, float* coefficients) const {
    for (int64_t peak = 0; peak < bands_ + 2; ++peak) peaks[peak] = 0;
    for (const MelShare& share : shares_) {
      const auto [lower, upper] = share.parts(powers);
      peaks[share.lower_peak] += lower;
      peaks[share.lower_peak + 1] += upper;
    }
    double* levels = peaks + 1;
    for (int64_t band = 0; band < bands_; ++band) levels[band] = band_level(levels[band]);
    for (size_t row = 0; row < cosines_.size(); row += bands_)
      *coefficients++ = cepstral_coefficient(&cosines_[row], levels, bands_);
  }

 private:
  int64_t bands_;
  std::vector<MelShare> shares_;
  std::vector<double> cosines_;  // [coefficients, bands]
};

class Mfcc : MfccKernel {
 public:
  using MfccKernel::MfccKernel;

  void operator()(KernelContext& context) const {
    const TensorView powers = context.input(0);
    const MelCepstrum cepstrum = cepstrum_of(context);
    const MutableTensorView output = context.allocate_output(0, {powers.dim(0), powers.dim(1), cepstrum.coefficients});
    if (output.size() == 0) return;
    const auto tables = tables_.get({cepstrum.bins, cepstrum.sample_rate}, cepstrum);
    const int64_t cost = 8 * cepstrum.bins + cepstrum.bands * (40 + 3 * cepstrum.coefficients);
    context.parallel_for(powers.size() / cepstrum.bins, cost, [&](int64_t first, int64_t last) {
      std::vector<double> peaks(cepstrum.bands + 2);
      for (int64_t frame = first; frame < last; ++frame) {
        tables->compute(powers.data<float>() + frame * cepstrum.bins, peaks.data(),
                        output.data<float>() + frame * cepstrum.coefficients);
      }
    });
  }

 private:
  mutable TableCache<CepstrumTables::BinsAndRate, CepstrumTables, 2> tables_;
};

}  // namespace

void register_spectrogram_kernels(KernelTable& table) {
  table.add_untyped<AudioSpectrogram>("AudioSpectrogram");
  table.add_untyped<Mfcc>("Mfcc").host_inputs({1});
}

}  // namespace runnel::cpu
