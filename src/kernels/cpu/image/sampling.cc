#include "kernels/cpu/image/sampling.h"

#include "kernels/cpu/reduce/staging.h"
#include "numerics/lane.h"

namespace runnel::cpu {
namespace {

int64_t clamped(int64_t pixel, int64_t length) { return maximum<int64_t>(0, minimum(pixel, length - 1)); }

// With centred pixels, taps outside the image are dropped; otherwise they repeat its edge.
void add_cubic_taps(float coordinate, int64_t length, bool centres_pixels, std::vector<Tap>& taps) {
  constexpr float kPhases = 1024;  // TensorFlow looks its weights up in a table of this resolution
  const float whole = numerics::floor(coordinate);
  const float phase = numerics::rint((coordinate - whole) * kPhases) / kPhases;
  const size_t first = taps.size();
  float total = 0;
  for (int offset = -1; offset <= 2; ++offset) {
    const int64_t pixel = static_cast<int64_t>(whole) + offset;
    if (centres_pixels && clamped(pixel, length) != pixel) continue;
    const float weight = cubic_weight(centres_pixels ? -0.5 : -0.75, numerics::abs(static_cast<float>(offset) - phase));
    taps.push_back({clamped(pixel, length), weight});
    total += weight;
  }
  if (!centres_pixels || total == 0) return;
  for (size_t i = first; i < taps.size(); ++i) taps[i].weight /= total;
}

// Each pixel counts by how much of it the output pixel covers.
void add_area_taps(int64_t output_pixel, float scale, int64_t length, std::vector<Tap>& taps) {
  const float begin = static_cast<float>(output_pixel) * scale;
  const float end = static_cast<float>(output_pixel + 1) * scale;
  auto pixel = static_cast<int64_t>(begin);
  if (end <= static_cast<float>(pixel + 1)) return taps.push_back({clamped(pixel, length), 1});
  for (; static_cast<float>(pixel) < end; ++pixel) {
    const float covered = minimum(static_cast<float>(pixel + 1), end) - maximum(static_cast<float>(pixel), begin);
    taps.push_back({clamped(pixel, length), covered / (end - begin)});
  }
}

}  // namespace

float cubic_weight(double a, double distance) {
  if (distance <= 1) return static_cast<float>(((a + 2) * distance - (a + 3)) * distance * distance + 1);
  return static_cast<float>(((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a);
}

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

AxisSampler::AxisSampler(const Attrs& attrs)
    : aligns_corners_(attrs.get_bool("align_corners")),
      centres_pixels_(attrs.get_bool_or("half_pixel_centers", false)) {
  require(!(aligns_corners_ && centres_pixels_), "align_corners and half_pixel_centers cannot both be true");
}

float AxisSampler::scale(int64_t from, int64_t to) const {
  const int64_t corner = aligns_corners_ && to > 1 ? 1 : 0;
  return static_cast<float>(from - corner) / static_cast<float>(to - corner);
}

float AxisSampler::coordinate(int64_t pixel, float scale) const {
  return centres_pixels_ ? (static_cast<float>(pixel) + 0.5F) * scale - 0.5F : static_cast<float>(pixel) * scale;
}

int64_t AxisSampler::nearest_pixel(int64_t pixel, float scale, int64_t length) const {
  const float position = (static_cast<float>(pixel) + (centres_pixels_ ? 0.5F : 0.0F)) * scale;
  return clamped(static_cast<int64_t>(aligns_corners_ ? __builtin_roundf(position) : position), length);
}

std::vector<Between> AxisSampler::bilinear(int64_t from, int64_t to) const {
  std::vector<Between> positions(to);
  const float step = scale(from, to);
  for (int64_t pixel = 0; pixel < to; ++pixel) positions[pixel] = pixels_around(coordinate(pixel, step), from);
  return positions;
}

AxisWeights AxisSampler::weights(Filter filter, int64_t from, int64_t to) const {
  AxisWeights result;
  const float step = scale(from, to);
  for (int64_t pixel = 0; pixel < to; ++pixel) {
    if (filter == Filter::kNearest) {
      result.taps.push_back({nearest_pixel(pixel, step, from), 1});
    } else if (filter == Filter::kBilinear) {
      const Between position = pixels_around(coordinate(pixel, step), from);
      result.taps.push_back({position.low, 1 - position.fraction});
      result.taps.push_back({position.high, position.fraction});
    } else if (filter == Filter::kBicubic) {
      add_cubic_taps(coordinate(pixel, step), from, centres_pixels_, result.taps);
    } else {
      add_area_taps(pixel, step, from, result.taps);
    }
    result.starts.push_back(std::ssize(result.taps));
  }
  return result;
}

Between pixels_around(float coordinate, int64_t length) {
  const float whole = numerics::floor(coordinate);
  const auto low = static_cast<int64_t>(whole);
  return {clamped(low, length), clamped(coordinate > whole ? low + 1 : low, length), coordinate - whole};
}

Dims read_sizes(const TensorView& input, std::string_view role) {
  Dims sizes = input.require_rank(1, role).to_ints();
  for (const int64_t size : sizes) require(size >= 0, role, " must not be negative, but is ", sizes);
  return sizes;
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
