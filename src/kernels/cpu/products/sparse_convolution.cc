#include "kernels/cpu/products/sparse_convolution.h"

#include <algorithm>
#include <atomic>

#include "kernels/cpu/products/panels.h"
#include "kernels/cpu/products/sparse_plan.h"

namespace runnel::cpu {
namespace {

constexpr int64_t kMaxRows = SparsePlan::kMaxRows;
constexpr double kListingCycles = 1.6;

// The positions that one task computes.
class Positions {
 public:
  Positions(const Correlation& correlation, Range range) : correlation_(correlation), count_(range.size()) {
    const Sweep& down = correlation.sweeps[1];
    const Sweep& across = correlation.sweeps[2];
    int64_t x = range.first % across.positions;
    int64_t y = range.first / across.positions % down.positions;
    int64_t image = range.first / across.positions / down.positions;
    for (int64_t i = 0; i < count_; ++i) {
      corners_[i] = {image, down.origin + y * down.stride, across.origin + x * across.stride};
      results_[i] = image * correlation.result_batch_stride + y * correlation.result_strides[1] +
                    x * correlation.result_strides[2];
      if (++x == across.positions) x = 0;
      if (x == 0 && ++y == down.positions) y = 0;
      if (x == 0 && y == 0) ++image;
    }
    std::fill_n(results_ + count_, SparseStep::kLookAhead, results_[count_ - 1]);
    std::fill_n(pixels_ + count_, SparseStep::kLookAhead, SparseStep::kOutside);
  }

  const int64_t* results() const { return results_; }

  // Valid until the next call.
  const int64_t* pixels_at(int64_t tap) {
    const Sweep& across = correlation_.sweeps[2];
    const int64_t down_by = tap / across.taps * correlation_.sweeps[1].tap_step;
    const int64_t across_by = tap % across.taps * across.tap_step;
    const int64_t height = correlation_.image.sizes[1];
    const int64_t width = correlation_.image.sizes[2];
    for (int64_t i = 0; i < count_; ++i) {
      const int64_t y = corners_[i].y + down_by;
      const int64_t x = corners_[i].x + across_by;
      const bool is_inside = y >= 0 && y < height && x >= 0 && x < width;
      pixels_[i] = is_inside ? (corners_[i].image * height + y) * width + x : SparseStep::kOutside;
    }
    return pixels_;
  }

 private:
  struct Corner {
    int64_t image;
    int64_t y;
    int64_t x;
  };

  const Correlation& correlation_;
  int64_t count_;
  Corner corners_[kMaxRows];
  int64_t results_[kMaxRows + SparseStep::kLookAhead];
  int64_t pixels_[kMaxRows + SparseStep::kLookAhead];
};

class SparseConvolution {
 public:
  explicit SparseConvolution(const Correlation& correlation)
      : correlation_(correlation),
        channels_(correlation.inputs.size),
        pixels_(correlation.image.batch * correlation.image.sizes[1] * correlation.image.sizes[2]),
        taps_(correlation.sweeps[1].taps * correlation.sweeps[2].taps),
        plan_(correlation.image.batch * correlation.sweeps[1].positions * correlation.sweeps[2].positions,
              correlation.outputs.size, taps_ * channels_) {
    plan_.block_terms = std::min(plan_.block_terms, channels_);
  }

  bool is_possible() const {
    const Sweep& deep = correlation_.sweeps[0];
    const bool is_flat = deep.positions == 1 && deep.taps == 1 && deep.origin == 0 && correlation_.image.sizes[0] == 1;
    return is_flat && correlation_.groups.size == 1 && correlation_.image.strides.channel == 1 &&
           correlation_.outputs.c == 1 && channels_ % plan_.kernels.lanes == 0 &&
           plan_.columns % plan_.column_unit() == 0 && plan_.terms > 0 && plan_.terms <= kChainLength && size() > 0 &&
           size() <= SparsePlan::kMaxElements;
  }

  bool is_worthwhile(const float* image) const {
    const double listing = kListingCycles * static_cast<double>(pixels_) / static_cast<double>(plan_.rows * taps_);
    return plan_.is_worthwhile(0, listing) && plan_.is_worthwhile(density_of(image, size()), listing);
  }

  bool run(KernelContext& context, const float* image, const Factor& filter, float* result, const Epilogue* epilogue) {
    ProductLoops loops;
    for (const int axis : {1, 2}) {
      loops.inner.push_back({correlation_.sweeps[axis].taps, 0, correlation_.tap_strides[axis], 0});
    }
    loops.inner.push_back(correlation_.inputs);
    loops.columns.push_back(correlation_.outputs);
    const Panels<float> panels(context, loops, plan_.kernels, filter);
    if (!are_finite(context, filter.input, panels)) return false;
    list_non_zeros(context, image);

    const int64_t groups = plan_.group_count();
    const int64_t strips = plan_.strip_count(groups, context.thread_count());
    const int64_t sums_size = ceil_div(plan_.rows, strips) * plan_.group_width;
    float* sums = context.scratch<float>(sums_size * context.thread_count());
    std::atomic<bool> is_exact = true;
    context.parallel_tasks(strips * groups, [&](int64_t task, int worker) {
      const SparseStep step{.sums = sums + worker * sums_size, .result = result, .epilogue = epilogue};
      const Range rows = part_of({0, plan_.rows}, 1, strips, task / groups);
      if (is_exact && !compute(panels, rows, task % groups * plan_.group_width, step)) is_exact = false;
    });
    return is_exact;
  }

 private:
  int64_t size() const { return pixels_ * channels_; }

  bool are_finite(KernelContext& context, int input, const Panels<float>& panels) const {
    const auto scan = [&](void* verdict) {
      std::atomic<bool> all = true;
      const int64_t length = taps_ * channels_ * plan_.kernels.panel_width;
      context.parallel_for(plan_.columns / plan_.kernels.panel_width, length / 4, [&](int64_t first, int64_t last) {
        const float* weights = panels.packed(0, first * plan_.kernels.panel_width, 0);
        if (!plan_.loops.are_finite(weights, (last - first) * length)) all = false;
      });
      *static_cast<bool*>(verdict) = all;
    };
    return *static_cast<const bool*>(context.derive(input, panels.key(context, input) + "finite", sizeof(bool), scan));
  }

  // Each range of pixels has room for all its elements, and packs its lists together at the start of that.
  void list_non_zeros(KernelContext& context, const float* image) {
    const int64_t length = plan_.block_terms;
    blocks_ = ceil_div(channels_, length);
    lists_ = BlockLists(context, blocks_, pixels_, length);
    context.parallel_for(pixels_, channels_, [&](int64_t first, int64_t last) {
      constexpr int64_t kPixelsAtOnce = 8;
      for (int64_t pixel = first; pixel < last; pixel += kPixelsAtOnce) {
        for (int64_t block = 0; block < blocks_; ++block) {
          const NonZeros lists = lists_.of(block);
          plan_.loops.list(image + block * length, channels_, std::min(length, channels_ - block * length), pixel,
                           std::min(pixel + kPixelsAtOnce, last),
                           pixel == first ? first * length : lists.spans[pixel - 1].last, lists);
        }
      }
    });
  }

  bool compute(const Panels<float>& panels, Range rows, int64_t column, SparseStep step) const {
    Positions positions(correlation_, rows);
    step.rows = rows.size();
    step.columns = std::min(plan_.group_width, plan_.columns - column);
    step.panel_stride = plan_.kernels.panel_width * taps_ * channels_;
    step.result_rows = positions.results();
    step.channel = column;
    const int64_t next_column = column + step.columns < plan_.columns ? column + step.columns : 0;
    bool is_exact = true;
    for (int64_t tap = 0; tap < taps_; ++tap) {
      step.pixels = positions.pixels_at(tap);
      for (int64_t block = 0; block < blocks_; ++block) {
        const int64_t term = tap * channels_ + block * plan_.block_terms;
        const int64_t next_term = std::min(term + plan_.block_terms, (tap + 1) * channels_);
        step.lists = lists_.of(block);
        step.is_first = term == 0;
        step.is_last = next_term == taps_ * channels_;
        step.weights = panels.packed(0, column, term);
        step.upcoming_weights = step.is_last ? panels.packed(0, next_column, 0) : panels.packed(0, column, next_term);
        is_exact &= plan_.loops.add(step);
      }
    }
    return is_exact;
  }

  const Correlation& correlation_;
  int64_t channels_;
  int64_t pixels_;
  int64_t taps_;
  SparsePlan plan_;
  int64_t blocks_ = 0;
  BlockLists lists_;
};

}  // namespace

bool convolve_if_sparse(KernelContext& context, const Correlation& correlation, const float* image,
                        const Factor& filter, float* result, const Epilogue* epilogue) {
  SparseConvolution convolution(correlation);
  return convolution.is_possible() && filter.input >= 0 && context.is_long_lived(filter.input) &&
         convolution.is_worthwhile(image) && convolution.run(context, image, filter, result, epilogue);
}

}  // namespace runnel::cpu
