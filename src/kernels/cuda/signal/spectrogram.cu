#include "kernels/common/spectrogram.h"

#include "backend/kernel_table.h"
#include "kernels/common/fourier.h"
#include "kernels/cuda/device/launch.cuh"

namespace runnel::cuda {
namespace {

// Cuts audio of [samples, channels] into windowed frames of [channels, frames, padded length].
__global__ void cut_frames(const float* audio, int64_t channels, SpectrogramFrames frames,
                           Divisor<uint64_t> frame_count, Divisor<uint64_t> length, int64_t count, double* output) {
  for (int64_t i = first_item(); i < count; i += item_step()) {
    auto channel = static_cast<uint64_t>(i);
    const auto sample = static_cast<int64_t>(length.split(channel));
    const uint64_t start = frame_count.split(channel) * frames.stride;
    output[i] =
        sample < frames.window ? audio[(start + sample) * channels + channel] * hann_weight(sample, frames.window) : 0;
  }
}

__global__ void measure_bins(const Complex128* bins, bool is_squared, int64_t count, float* output) {
  for (int64_t i = first_item(); i < count; i += item_step()) output[i] = bin_level(bins[i], is_squared);
}

class AudioSpectrogram : SpectrogramKernel {
 public:
  using SpectrogramKernel::SpectrogramKernel;

  void operator()(KernelContext& context) const {
    const MutableTensorView output = allocate_output(context);
    if (output.size() == 0) return;
    const int64_t rows = output.dim(0) * output.dim(1);
    const int64_t length = frames_.padded_length;
    auto* frames = context.scratch<double>(rows * length);
    auto* bins = context.scratch<Complex128>(output.size());
    launch(context, cut_frames, grid_for(rows * length), context.input(0).data<float>(), output.dim(0), frames_,
           Divisor<uint64_t>(output.dim(1)), Divisor<uint64_t>(length), rows * length, frames);
    device::Fourier<double>::real_forward(context, frames, rows, length, bins);
    launch(context, measure_bins, grid_for(output.size()), bins, is_squared_, output.size(), output.data<float>());
  }
};

constexpr int64_t kNoPeak = -1;

__global__ void share_bins(MelCepstrum cepstrum, MelShare* shares) {
  for (int64_t bin = first_item(); bin < cepstrum.bins; bin += item_step()) {
    shares[bin] = cepstrum.uses(bin) ? cepstrum.share(bin) : MelShare{bin, kNoPeak, 0};
  }
}

__global__ void fill_cosines(MelCepstrum cepstrum, double* cosines) {
  for (int64_t i = first_item(); i < cepstrum.coefficients * cepstrum.bands; i += item_step()) {
    cosines[i] = cepstrum.cosine(i / cepstrum.bands, i % cepstrum.bands);
  }
}

__global__ void measure_bands(const MelShare* shares, int64_t bins, Divisor<uint64_t> bands, const float* powers,
                              int64_t count, double* levels) {
  for (int64_t i = first_item(); i < count; i += item_step()) {
    auto frame = static_cast<uint64_t>(i);
    const auto band = static_cast<int64_t>(bands.split(frame));
    double sum = 0;
    for (int64_t bin = 0; bin < bins; ++bin) {
      const int64_t lower_peak = shares[bin].lower_peak;
      if (lower_peak != band && lower_peak != band + 1) continue;
      const MelShare::Parts parts = shares[bin].parts(powers + frame * bins);
      sum += lower_peak == band ? parts.upper : parts.lower;
    }
    levels[i] = band_level(sum);
  }
}

__global__ void transform_levels(const double* cosines, const double* levels, int64_t bands,
                                 Divisor<uint64_t> coefficients, int64_t count, float* output) {
  for (int64_t i = first_item(); i < count; i += item_step()) {
    auto frame = static_cast<uint64_t>(i);
    const uint64_t coefficient = coefficients.split(frame);
    output[i] = cepstral_coefficient(cosines + coefficient * bands, levels + frame * bands, bands);
  }
}

class Mfcc : MfccKernel {
 public:
  using MfccKernel::MfccKernel;

  void operator()(KernelContext& context) const {
    const TensorView powers = context.input(0);
    const MelCepstrum cepstrum = cepstrum_of(context);
    const MutableTensorView output = context.allocate_output(0, {powers.dim(0), powers.dim(1), cepstrum.coefficients});
    if (output.size() == 0) return;
    const int64_t level_count = powers.size() / cepstrum.bins * cepstrum.bands;
    auto* shares = context.scratch<MelShare>(cepstrum.bins);
    auto* cosines = context.scratch<double>(cepstrum.coefficients * cepstrum.bands);
    auto* levels = context.scratch<double>(level_count);
    launch(context, share_bins, grid_for(cepstrum.bins), cepstrum, shares);
    launch(context, fill_cosines, grid_for(cepstrum.coefficients * cepstrum.bands), cepstrum, cosines);
    launch(context, measure_bands, grid_for(level_count), shares, cepstrum.bins, Divisor<uint64_t>(cepstrum.bands),
           powers.data<float>(), level_count, levels);
    launch(context, transform_levels, grid_for(output.size()), cosines, levels, cepstrum.bands,
           Divisor<uint64_t>(cepstrum.coefficients), output.size(), output.data<float>());
  }
};

}  // namespace

void register_spectrogram_kernels(KernelTable& table) {
  table.add_untyped<AudioSpectrogram>("AudioSpectrogram");
  table.add_untyped<Mfcc>("Mfcc").host_inputs({1});
}

}  // namespace runnel::cuda
