#include "geometry/signal.h"

#include "base/error.h"

namespace runnel {

Dims signal_shape(const Dims& shape, const Dims& lengths) {
  require(shape.size() >= lengths.size(), "the input must have rank ", lengths.size(), " or more, but has shape ",
          shape);
  return shape.slice(0, shape.size() - lengths.size()).append(lengths);
}

Dims half_spectrum_shape(const Dims& shape, const Dims& lengths) {
  Dims spectrum = signal_shape(shape, lengths);
  spectrum.back() = half_spectrum_length(spectrum.back());
  return spectrum;
}

SpectrogramFrames::SpectrogramFrames(int64_t window_size, int64_t frame_stride)
    : window(window_size), stride(frame_stride) {
  require(window >= 2 && window <= INT32_MAX, "window_size must be between 2 and ", INT32_MAX, ", but is ", window);
  require(stride > 0, "stride must be positive, but is ", stride);
  while (padded_length < window) padded_length *= 2;
}

Dims SpectrogramFrames::output_shape(const PartialShape& audio) const {
  const int64_t samples = audio.with_rank(2).dim(0);
  const int64_t frames = samples < 0 ? kUnknownDim : samples < window ? 0 : 1 + (samples - window) / stride;
  return {audio.dim(1), frames, half_spectrum_length(padded_length)};
}

}  // namespace runnel
