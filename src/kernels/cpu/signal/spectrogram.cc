// The features that speech models start from. They are computed in double, because a logarithm follows, which would
// magnify the rounding errors of the quiet bins.
#include <utility>
#include <vector>

#include "backend/kernel_table.h"
#include "geometry/signal.h"
#include "kernels/common/fourier.h"
#include "kernels/cpu/signal/table_cache.h"
#include "numerics/fourier.h"
#include "numerics/functions.h"

namespace runnel::cpu {
namespace {

struct HannWindow {
  explicit HannWindow(int64_t length) : weights(length) {
    for (int64_t i = 0; i < length; ++i) weights[i] = 0.5 - 0.5 * unit_root(i, length).re;
  }

  std::vector<double> weights;
};

class AudioSpectrogram {
 public:
  explicit AudioSpectrogram(const Attrs& attrs)
      : frames_(attrs.get_int("window_size"), attrs.get_int("stride")),
        is_squared_(attrs.get_bool("magnitude_squared")) {}

  void operator()(KernelContext& context) const {
    const TensorView audio = context.input(0).require_rank(2, "the audio");
    const MutableTensorView output = context.allocate_output(0, frames_.output_shape(audio.shape()));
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
        store_magnitudes(bins.data(), rows * bin_count, output.data<float>() + first * bin_count);
      }
    });
  }

 private:
  static constexpr int64_t kFramesAtOnce = 8;

  void store_magnitudes(const Complex128* bins, int64_t count, float* output) const {
    for (int64_t i = 0; i < count; ++i) {
      const auto power = static_cast<float>(bins[i].re * bins[i].re + bins[i].im * bins[i].im);
      output[i] = canonical(is_squared_ ? power : numerics::sqrt(power));
    }
  }

  SpectrogramFrames frames_;
  bool is_squared_;
  mutable TableCache<int64_t, HannWindow, 1> window_;
};

struct CepstrumSettings {
  double lowest_frequency;
  double highest_frequency;
  int64_t bands;
  int64_t coefficients;
};

double to_mel(double hertz) { return 1127 * numerics::log1p(hertz / 700); }

// Triangular bands, evenly spaced on the mel scale, and the cosine transform of their logarithms.
class MelCepstrum {
 public:
  using BinsAndRate = std::pair<int64_t, int64_t>;

  MelCepstrum(BinsAndRate spectrum, const CepstrumSettings& settings)
      : bands_(settings.bands), cosines_(checked_multiply(settings.coefficients, bands_)) {
    place_bins(spectrum.first, static_cast<double>(spectrum.second), settings);
    const double norm = numerics::sqrt(2 / static_cast<double>(bands_));
    for (int64_t k = 0; k < settings.coefficients; ++k) {
      for (int64_t band = 0; band < bands_; ++band) {
        cosines_[k * bands_ + band] = norm * unit_root(k * (2 * band + 1), 4 * bands_).re;
      }
    }
  }

  // `peaks` has room for bands + 2 values: the bands lie between two edges that collect what is thrown away.
  void compute(const float* powers, double* peaks, float* coefficients) const {
    constexpr double kQuietest = 1e-12;
    for (int64_t peak = 0; peak < bands_ + 2; ++peak) peaks[peak] = 0;
    for (const Share& share : shares_) {
      const double magnitude = numerics::sqrt(static_cast<double>(powers[share.bin]));
      const double lower_part = magnitude * share.lower_weight;
      peaks[share.lower_peak] += lower_part;
      peaks[share.lower_peak + 1] += magnitude - lower_part;
    }
    double* levels = peaks + 1;
    for (int64_t band = 0; band < bands_; ++band) levels[band] = numerics::log(maximum(levels[band], kQuietest));
    for (size_t row = 0; row < cosines_.size(); row += bands_) {
      double sum = 0;
      for (int64_t band = 0; band < bands_; ++band) sum += cosines_[row + band] * levels[band];
      *coefficients++ = canonical(static_cast<float>(sum));
    }
  }

 private:
  // A bin is shared between the peaks on its two sides.
  struct Share {
    int64_t bin;
    int64_t lower_peak;
    double lower_weight;
  };

  void place_bins(int64_t bins, double sample_rate, const CepstrumSettings& settings) {
    const double lowest_mel = to_mel(settings.lowest_frequency);
    const double spacing = (to_mel(settings.highest_frequency) - lowest_mel) / static_cast<double>(bands_ + 1);
    const auto mel_of_peak = [&](int64_t peak) { return lowest_mel + spacing * static_cast<double>(peak); };
    const double hertz_per_bin = 0.5 * sample_rate / static_cast<double>(bins - 1);
    // As in HTK, the constant term is always left out.
    const double first_bin = numerics::floor(1.5 + settings.lowest_frequency / hertz_per_bin);
    const double last_bin = settings.highest_frequency / hertz_per_bin;
    int64_t peak = 0;
    for (int64_t bin = 0; bin < bins; ++bin) {
      const auto position = static_cast<double>(bin);
      if (position < first_bin || position > last_bin) continue;
      const double mel = to_mel(position * hertz_per_bin);
      while (peak < bands_ && mel_of_peak(peak + 1) < mel) ++peak;
      shares_.push_back({bin, peak, (mel_of_peak(peak + 1) - mel) / spacing});
    }
  }

  int64_t bands_;
  std::vector<Share> shares_;
  std::vector<double> cosines_;  // [coefficients, bands]
};

class Mfcc {
 public:
  explicit Mfcc(const Attrs& attrs)
      : settings_{attrs.get_float("lower_frequency_limit"), attrs.get_float("upper_frequency_limit"),
                  attrs.get_int("filterbank_channel_count"), attrs.get_int("dct_coefficient_count")} {
    require(settings_.lowest_frequency >= 0 && settings_.lowest_frequency < settings_.highest_frequency,
            "the frequency limits must have 0 <= lower < upper, but are ", settings_.lowest_frequency, " and ",
            settings_.highest_frequency);
    require(settings_.bands <= kMaxBands, "filterbank_channel_count ", settings_.bands, " is above ", kMaxBands);
    require(settings_.coefficients > 0 && settings_.coefficients <= settings_.bands,
            "dct_coefficient_count must be between 1 and filterbank_channel_count, but they are ",
            settings_.coefficients, " and ", settings_.bands);
  }

  void operator()(KernelContext& context) const {
    const TensorView powers = context.input(0).require_rank(3, "the spectrogram");
    const int64_t bins = powers.dim(2);
    const int64_t sample_rate = context.input(1).to_int("the sample rate");
    require(bins >= 2, "the spectrogram must have 2 bins or more, but has ", bins);
    require(sample_rate > 0, "the sample rate must be positive, but is ", sample_rate);
    const MutableTensorView output = context.allocate_output(0, {powers.dim(0), powers.dim(1), settings_.coefficients});
    if (output.size() == 0) return;
    const auto cepstrum = cepstrum_.get({bins, sample_rate}, settings_);
    const int64_t cost = 8 * bins + settings_.bands * (40 + 3 * settings_.coefficients);
    context.parallel_for(powers.size() / bins, cost, [&](int64_t first, int64_t last) {
      std::vector<double> peaks(settings_.bands + 2);
      for (int64_t frame = first; frame < last; ++frame) {
        cepstrum->compute(powers.data<float>() + frame * bins, peaks.data(),
                          output.data<float>() + frame * settings_.coefficients);
      }
    });
  }

 private:
  static constexpr int64_t kMaxBands = 1 << 14;

  CepstrumSettings settings_;
  mutable TableCache<MelCepstrum::BinsAndRate, MelCepstrum, 2> cepstrum_;
};

}  // namespace

void register_spectrogram_kernels(KernelTable& table) {
  table.add_untyped<AudioSpectrogram>("AudioSpectrogram");
  table.add_untyped<Mfcc>("Mfcc").host_inputs({1});
}

}  // namespace runnel::cpu
