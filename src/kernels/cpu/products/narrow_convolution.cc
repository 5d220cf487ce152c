#include "kernels/cpu/products/narrow_convolution.h"

#include <algorithm>
#include <vector>

#include "kernels/cpu/products/padded_image.h"
#include "kernels/cpu/products/panels.h"

namespace runnel::cpu {
namespace {

constexpr int64_t kMinPositions = 256;
constexpr int64_t kBandElements = 32 * 1024;
constexpr int64_t kMaxBandElements = 1024 * 1024;
constexpr int64_t kPixelsPerCopy = 64;
constexpr int64_t kPixelsPerStrip = 512;

// The pixels that a position reads beyond its first.
int64_t halo_of(const NarrowConvolution& convolution) {
  int64_t reach = 0;
  for (const Axis& axis : convolution.terms) reach += (axis.size - 1) * std::max(axis.a, -axis.a);
  return reach / convolution.image.channels();
}

int64_t band_pixels(const NarrowConvolution& convolution) {
  return std::max({kBandElements / convolution.image.channels(), 2 * halo_of(convolution), kPixelsPerStrip});
}

class Bands {
 public:
  Bands(const NarrowConvolution& convolution, int64_t threads)
      : convolution_(convolution),
        kernels_(strip_kernels<float>(false)),
        channels_(convolution.image.channels()),
        halo_(halo_of(convolution)) {
    const int64_t positions = convolution.positions.count();
    count_ = ceil_div(ceil_div(pixel_of(positions - 1) + 1, band_pixels(convolution)), threads) * threads;
    count_ = std::min(count_, positions);
    int64_t longest = 0;
    for (int64_t band = 0; band < count_; ++band) longest = std::max(longest, pixels_of(positions_of(band)).size());
    // An odd number of cache lines spreads the planes over the cache's sets.
    plane_ = (ceil_div(longest + halo_, 16) | 1) * 16;
    list_terms();
  }

  int64_t count() const { return count_; }
  int64_t scratch_size() const { return (plane_ + kPixelsPerCopy) * channels_ + convolution_.outputs.size * plane_; }

  void compute(int64_t band, const float* filter, float* result, float* scratch) const {
    const Range positions = positions_of(band);
    const Range pixels = pixels_of(positions);
    const Axis outputs = convolution_.outputs;
    float* sums = scratch + plane_ * channels_;
    split_channels({pixels.first, pixels.last + halo_}, sums + outputs.size * plane_, scratch);

    RowOffsets rows;
    for (int64_t i = 0; i < outputs.size; ++i) {
      rows.a[i] = i * outputs.b;
      rows.c[i] = i * plane_;
    }
    rows.close(outputs.size);
    const int64_t step = outputs.size == 1 ? kPixelsPerStrip : kernels_.panel_width;
    for (int64_t pixel = 0; pixel < pixels.size(); pixel += step) {
      kernels_.multiply({.rows = &rows,
                         .columns = std::min(step, pixels.size() - pixel),
                         .terms = {runs_.data(), runs_.data() + runs_.size(), filter_step_, plane_step_},
                         .a = filter,
                         .b = scratch + pixel,
                         .panel_stride = kernels_.panel_width,
                         .c = sums + pixel,
                         .prefetch = filter});
    }

    const Axis along = convolution_.positions.innermost();
    const int64_t pixel_step = along.a / channels_;
    convolution_.positions.for_each_run(positions.first, positions.last, [&](const Offsets& at, int64_t length) {
      for (int64_t output = 0; output < outputs.size; ++output) {
        const float* source = sums + output * plane_ + (at.a / channels_ - pixels.first);
        float* target = result + at.c + output * outputs.c;
        for (int64_t i = 0; i < length; ++i) target[i * along.c] = source[i * pixel_step];
      }
    });
  }

 private:
  int64_t pixel_of(int64_t position) const { return convolution_.positions.offsets(position).a / channels_; }
  Range positions_of(int64_t band) const { return part_of({0, convolution_.positions.count()}, 1, count_, band); }
  Range pixels_of(Range positions) const { return {pixel_of(positions.first), pixel_of(positions.last - 1) + 1}; }

  // The filter takes the place of `a`, and the planes that of `b`. Runs follow the channels if there are several.
  void list_terms() {
    const Axes& terms = convolution_.terms;
    int64_t first_term = 0;
    for (const Axis& axis : terms) first_term -= (axis.size - 1) * std::min<int64_t>(axis.a, 0);
    const Axis along = terms.innermost();
    filter_step_ = along.b;
    plane_step_ = channels_ > 1 ? plane_ : along.a;
    terms.for_each_run(0, terms.count(), [&](const Offsets& at, int64_t length) {
      const int64_t piece = channels_ > 1 ? channels_ : length;
      for (int64_t i = 0; i < length; i += piece) {
        runs_.push_back({at.b + i * along.b, (first_term + at.a + i) / channels_, piece});
      }
    });
  }

  void split_channels(Range pixels, float* buffer, float* planes) const {
    if (channels_ == 1) return convolution_.image.copy_pixels(pixels.first, pixels.last, planes);
    int64_t offsets[kPixelsPerCopy];
    for (int64_t i = 0; i < kPixelsPerCopy; ++i) offsets[i] = i * channels_;
    const Run all_channels{0, 0, channels_};
    for (int64_t first = pixels.first; first < pixels.last; first += kPixelsPerCopy) {
      const int64_t count = std::min(kPixelsPerCopy, pixels.last - first);
      convolution_.image.copy_pixels(first, first + count, buffer);
      kernels_.pack(buffer, {&all_channels, &all_channels + 1, 1, 1}, offsets, count, plane_,
                    planes + (first - pixels.first));
    }
  }

  const NarrowConvolution& convolution_;
  StripKernels<float> kernels_;
  int64_t channels_;
  int64_t halo_;
  int64_t count_;
  int64_t plane_;
  std::vector<Run> runs_;
  int64_t filter_step_ = 0;
  int64_t plane_step_ = 0;
};

}  // namespace

// Compares rough counts of cycles.
bool NarrowConvolution::is_worthwhile() const {
  if (positions.count() < kMinPositions || terms.empty() || terms.count() > kChainLength ||
      band_pixels(*this) > kMaxBandElements / image.channels()) {
    return false;
  }
  const auto lanes = static_cast<double>(strip_kernels<float>(false).lanes);
  const auto length = static_cast<double>(terms.count());
  const double per_vector = outputs.size == 1 ? 1 : outputs.size <= 4 ? 2.4 : 3.2;
  const double per_pixel = length * per_vector / lanes + static_cast<double>(image.channels() + outputs.size);
  const int64_t pixels = image.size() / image.channels();
  return per_pixel * static_cast<double>(pixels) < 0.67 * length * static_cast<double>(positions.count());
}

void NarrowConvolution::run(KernelContext& context, const float* filter, float* result) const {
  const Bands bands(*this, context.thread_count());
  float* scratch = context.scratch<float>(checked_multiply(bands.scratch_size(), context.thread_count()));
  context.parallel_tasks(bands.count(), [&](int64_t band, int worker) {
    bands.compute(band, filter, result, scratch + worker * bands.scratch_size());
  });
}

}  // namespace runnel::cpu
