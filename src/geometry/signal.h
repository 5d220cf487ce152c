// The shapes of Fourier transforms and spectrograms. Unknown sizes pass through.
#pragma once

#include "base/shape.h"

namespace runnel {

// The bins that a real signal's transform needs; the others are their conjugates.
constexpr int64_t half_spectrum_length(int64_t length) { return length <= 0 ? length : length / 2 + 1; }

// `shape` with its last sizes replaced by `lengths`: the real side of a transform.
Dims signal_shape(const Dims& shape, const Dims& lengths);
// The complex side.
Dims half_spectrum_shape(const Dims& shape, const Dims& lengths);

// Windows of `window` samples, `stride` apart, each padded to a power of two.
struct SpectrogramFrames {
  SpectrogramFrames(int64_t window_size, int64_t frame_stride);

  // [channels, frames, bins] for audio of shape [samples, channels].
  Dims output_shape(const PartialShape& audio) const;

  int64_t window;
  int64_t stride;
  int64_t padded_length = 1;
};

}  // namespace runnel
