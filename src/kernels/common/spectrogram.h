// The features that speech models start from. They are computed in double, because a logarithm follows, which would
// magnify the rounding errors of the quiet bins.
#pragma once

#include "backend/kernel_context.h"
#include "base/attrs.h"
#include "geometry/signal.h"
#include "numerics/fourier.h"

namespace runnel {

RUNNEL_INLINE double hann_weight(int64_t sample, int64_t length) { return 0.5 - 0.5 * unit_root(sample, length).re; }

RUNNEL_INLINE float bin_level(Complex128 bin, bool is_squared) {
  const auto power = static_cast<float>(bin.re * bin.re + bin.im * bin.im);
  return canonical(is_squared ? power : numerics::sqrt(power));
}

class SpectrogramKernel {
 public:
  explicit SpectrogramKernel(const Attrs& attrs);

 protected:
  // [channels, frames, bins]
  MutableTensorView allocate_output(KernelContext& context) const;

  SpectrogramFrames frames_;
  bool is_squared_;
};

// A bin is shared between the peaks on its two sides. Band b is peak b + 1: the two outer peaks are thrown away.
struct MelShare {
  struct Parts {
    double lower;
    double upper;
  };

  RUNNEL_INLINE Parts parts(const float* powers) const {
    const double magnitude = numerics::sqrt(static_cast<double>(powers[bin]));
    const double lower = magnitude * lower_weight;
    return {lower, magnitude - lower};
  }

  int64_t bin;
  int64_t lower_peak;
  double lower_weight;
};

RUNNEL_FUNCTION double to_mel(double hertz) { return 1127 * numerics::log1p(hertz / 700); }

// Triangular bands, evenly spaced on the mel scale, and the cosine transform of their logarithms.
struct MelCepstrum {
  RUNNEL_INLINE bool uses(int64_t bin) const {
    const auto position = static_cast<double>(bin);
    return position >= first_bin && position <= last_bin;
  }

  // The search starts at `peak`, which is not above the bin.
  RUNNEL_INLINE MelShare share(int64_t bin, int64_t peak = 0) const {
    const auto next_mel = [&] { return lowest_mel + spacing * static_cast<double>(peak + 1); };
    const double mel = to_mel(static_cast<double>(bin) * hertz_per_bin);
    while (peak < bands && next_mel() < mel) ++peak;
    return {bin, peak, (next_mel() - mel) / spacing};
  }

  RUNNEL_INLINE double cosine(int64_t coefficient, int64_t band) const {
    return numerics::sqrt(2 / static_cast<double>(bands)) * unit_root(coefficient * (2 * band + 1), 4 * bands).re;
  }

  int64_t bins;
  int64_t sample_rate;
  int64_t bands;
  int64_t coefficients;
  double lowest_mel;
  double spacing;
  double hertz_per_bin;
  double first_bin;
  double last_bin;
};

// From the sum of a band's parts, in the order of their bins.
RUNNEL_INLINE double band_level(double sum) {
  constexpr double kQuietest = 1e-12;
  return numerics::log(maximum(sum, kQuietest));
}

RUNNEL_INLINE float cepstral_coefficient(const double* cosines, const double* levels, int64_t bands) {
  double sum = 0;
  for (int64_t band = 0; band < bands; ++band) sum += cosines[band] * levels[band];
  return canonical(static_cast<float>(sum));
}

class MfccKernel {
 public:
  explicit MfccKernel(const Attrs& attrs);

 protected:
  // Checks the inputs.
  MelCepstrum cepstrum_of(const KernelContext& context) const;

 private:
  double lowest_frequency_;
  double highest_frequency_;
  int64_t bands_;
  int64_t coefficients_;
};

}  // namespace runnel
