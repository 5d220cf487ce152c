// The vectorised loops of resizing. An item is `width` floats: a pixel's channels, or a whole row.
#pragma once

#include "numerics/sampling.h"

namespace runnel::cpu {

struct Tap {
  int64_t source;
  float weight;
};

// Writes one item per position: low + (high - low) * fraction, which keeps a flat area exactly flat.
void interpolate_items(const float* items, const Between* positions, int64_t count, int64_t width, float* output);

// Output item i is the weighted sum over taps [starts[i], starts[i + 1]), in their order.
void weigh_items(const float* items, const Tap* taps, const int64_t* starts, int64_t count, int64_t width,
                 float* output);

}  // namespace runnel::cpu
