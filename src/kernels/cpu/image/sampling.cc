#include "kernels/cpu/image/sampling.h"

#include "kernels/cpu/reduce/staging.h"

namespace runnel::cpu {

AxisWeights AxisWeights::transposed(int64_t sources) const {
  AxisWeights result{std::vector<Tap>(taps.size()), std::vector<int64_t>(sources + 1)};
  for (const Tap& tap : taps) ++result.starts[tap.source + 1];
  for (int64_t source = 0; source < sources; ++source) result.starts[source + 1] += result.starts[source];
  std::vector<int64_t> next = result.starts;
  for (int64_t row = 0; row + 1 < std::ssize(starts); ++row) {
    for (int64_t i = starts[row]; i < starts[row + 1]; ++i) result.taps[next[taps[i].source]++] = {row, taps[i].weight};
  }
  return result;
}

AxisWeights axis_weights(const ResizedAxis& axis, Filter filter) {
  AxisWeights result;
  for (int64_t pixel = 0; pixel < axis.pixels(); ++pixel) {
    axis.for_each_tap(filter, pixel, [&](int64_t source, float weight) { result.taps.push_back({source, weight}); });
    result.starts.push_back(std::ssize(result.taps));
  }
  return result;
}

RowInterpolator::RowInterpolator(const TensorView& images, std::span<const Between> columns)
    : images_(images),
      columns_(columns),
      row_size_(std::ssize(columns) * images.dim(3)),
      first_column_(images.dim(2) - 1),
      slots_(2 * row_size_) {
  if (images.dtype() == DType::kFloat) return;
  converted_.resize(images.dim(2) * images.dim(3));
  for (const Between& column : columns) {
    first_column_ = minimum(first_column_, column.low);
    last_column_ = maximum(last_column_, column.high);
  }
}

int64_t RowInterpolator::slot_of(int64_t row, int64_t keep) {
  if (held_[0] == row || held_[1] == row) return held_[0] == row ? 0 : 1;
  const int64_t slot = held_[0] == keep ? 1 : 0;
  const int64_t channels = images_.dim(3);
  const int64_t start = row * images_.dim(2) * channels;
  const float* pixels = converted_.data();
  if (images_.dtype() == DType::kFloat) {
    pixels = images_.data<float>() + start;
  } else {
    load_floats(images_, start + first_column_ * channels, (last_column_ + 1 - first_column_) * channels,
                converted_.data() + first_column_ * channels);
  }
  interpolate_items(pixels, columns_.data(), std::ssize(columns_), channels, slots_.data() + slot * row_size_);
  held_[slot] = row;
  return slot;
}

void RowInterpolator::sample(int64_t image, Between rows, float* output) {
  const int64_t top = image * images_.dim(1) + rows.low;
  const int64_t bottom = image * images_.dim(1) + rows.high;
  const Between slots{slot_of(top, bottom), slot_of(bottom, top), rows.fraction};
  interpolate_items(slots_.data(), &slots, 1, row_size_, output);
}

}  // namespace runnel::cpu
