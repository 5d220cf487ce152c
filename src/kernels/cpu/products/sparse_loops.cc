#include "kernels/cpu/products/sparse_loops.h"

#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/products/sparse_loops.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/products/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::cpu::HWY_NAMESPACE {

#if RUNNEL_TARGET_IS_AVX

namespace {

using Floats = Tag<float>;
using Ints = hn::RebindToSigned<Floats>;

constexpr int kPerPanel = kPanelVectors<float, false>;
constexpr int64_t kPanelWidth = kPerPanel * kLanes<float>;
constexpr int64_t kLineFloats = 16;
constexpr int64_t kWriteAhead = 128;
constexpr int64_t kOnlyRow[] = {0};

// The numbers of the lanes that are set, in order. Highway 1.0 would copy its own table for AVX2 on every use.
HWY_INLINE hn::Vec<Ints> set_lanes(hn::Mask<Ints> mask) {
#if HWY_TARGET == HWY_AVX3
  return hn::Compress(hn::Iota(Ints(), 0), mask);
#else
  static constexpr auto kTable = [] {
    std::array<std::array<uint8_t, 8>, 256> table{};
    for (int bits = 0; bits < 256; ++bits) {
      for (uint8_t lane = 0, count = 0; lane < 8; ++lane) {
        if (bits >> lane & 1) table[bits][count++] = lane;
      }
    }
    return table;
  }();
  uint8_t bits[8];
  hn::StoreMaskBits(Ints(), mask, bits);
  return hn::PromoteTo(Ints(), hn::LoadU(hn::Rebind<uint8_t, Ints>(), kTable[bits[0]].data()));
#endif
}

void list(const float* image, int64_t pixel_stride, int64_t length, int64_t first, int64_t last, int64_t start,
          const NonZeros& lists) {
  constexpr int kPanelShift = __builtin_ctzll(kPanelWidth);
  const hn::Rebind<int16_t, Ints> shorts;
  float* const values = lists.values;
  int16_t* const offsets = lists.offsets;
  int64_t end = start;
  for (int64_t pixel = first; pixel < last; ++pixel, start = end) {
    const float* source = image + pixel * pixel_stride;
    auto channel = hn::Zero(Ints());
    for (int64_t i = 0; i < length; i += kLanes<float>) {
      const auto elements = hn::LoadU(Floats(), source + i);
      const auto is_kept = hn::RebindMask(Ints(), hn::Not(hn::Eq(elements, hn::Zero(Floats()))));
      prefetch_to_write(values + end + kWriteAhead);
      prefetch_to_write(offsets + end + kWriteAhead);
      const auto lanes = set_lanes(is_kept);
      hn::StoreU(hn::TableLookupLanes(elements, hn::IndicesFromVec(Floats(), lanes)), Floats(), values + end);
      hn::StoreU(hn::DemoteTo(shorts, hn::ShiftLeft<kPanelShift>(hn::Add(channel, lanes))), shorts, offsets + end);
      end += static_cast<int64_t>(hn::CountTrue(Ints(), is_kept));
      channel = hn::Add(channel, hn::Set(Ints(), kLanes<float>));
    }
    lists.spans[pixel] = {static_cast<int32_t>(start), static_cast<int32_t>(end)};
  }
}

template <int kVectors>
class Adder {
 public:
  HWY_INLINE explicit Adder(const SparseStep& step) : step_(step) {}

  HWY_INLINE bool run() const {
    const int64_t block_floats = step_.upcoming_weights ? step_.lists.block_terms * kPanelWidth : 0;
    const int64_t floats_per_row = ceil_div(block_floats, step_.rows * kLineFloats) * kLineFloats;
    bool is_exact = true;
    for (int64_t row = 0; row < step_.rows; ++row) {
      fetch_weights(row * floats_per_row, HWY_MIN((row + 1) * floats_per_row, block_floats));
      fetch_row(row);
      const int64_t pixel = step_.pixels[row];
      if (pixel == SparseStep::kOutside && !step_.is_first && !step_.is_last) continue;
      float* const kept = step_.sums + row * kWidth;
      Sums sums;
      sums.start(step_.is_first ? nullptr : kept, kOnlyRow, 0);
      if (pixel != SparseStep::kOutside) add_terms(pixel, sums);
      if (step_.is_last) {
        is_exact &= finish(step_.result_rows[row] + step_.channel, sums);
      } else {
        RUNNEL_UNROLLED(v, kVectors) hn::Store(sums.at[0][v], Floats(), kept + v * kLanes<float>);
      }
    }
    return is_exact;
  }

 private:
  using Sums = Tile<float, 1, kVectors, false>;
  static constexpr int kPanels = kVectors / kPerPanel;
  static constexpr int64_t kWidth = kVectors * kLanes<float>;

  HWY_INLINE void fetch_weights(int64_t first, int64_t last) const {
    for (int64_t i = first; i < last; i += kLineFloats) {
      RUNNEL_UNROLLED(panel, kPanels) __builtin_prefetch(step_.upcoming_weights + panel * step_.panel_stride + i, 0, 2);
    }
  }

  // The end of each list is a surprise, so the core cannot find these for itself.
  HWY_INLINE void fetch_row(int64_t row) const {
    if (const int64_t pixel = step_.pixels[row + 1]; pixel != SparseStep::kOutside) {
      const int64_t start = step_.lists.spans[pixel].first;
      prefetch_to_read(step_.lists.values + start);
      prefetch_to_read(step_.lists.values + start + kLineFloats);
      prefetch_to_read(step_.lists.offsets + start);
    }
    if (!step_.is_last) return;
    const int64_t* ahead = step_.result_rows + row + SparseStep::kLookAhead;
    Sums::for_each_line(step_.result + step_.channel, ahead, prefetch_to_write);
    if (step_.epilogue && step_.epilogue->residual) {
      Sums::for_each_line(step_.epilogue->residual + step_.channel, ahead, prefetch_to_read);
    }
  }

  HWY_INLINE void add_terms(int64_t pixel, Sums& sums) const {
    const float* values = step_.lists.values;
    const int16_t* offsets = step_.lists.offsets;
    const NonZeros::Span span = step_.lists.spans[pixel];
    const float* panels[kPanels];
    RUNNEL_UNROLLED(panel, kPanels) panels[panel] = step_.weights + panel * step_.panel_stride;
    for (int64_t i = span.first; i < span.last; ++i) {
      const auto value = hn::Set(Floats(), values[i]);
      RUNNEL_UNROLLED(v, kVectors) {
        const auto weights = hn::Load(Floats(), panels[v / kPerPanel] + offsets[i] + v % kPerPanel * kLanes<float>);
        sums.at[0][v] = hn::MulAdd(value, weights, sums.at[0][v]);
      }
    }
  }

  // As an integer, -0 is the lowest of all.
  HWY_INLINE bool finish(int64_t element, Sums& sums) const {
    auto lowest = hn::Zero(Ints());
    RUNNEL_UNROLLED(v, kVectors) lowest = hn::Min(lowest, hn::BitCast(Ints(), sums.at[0][v]));
    if (step_.epilogue) sums.finish(*step_.epilogue, step_.channel, element, kOnlyRow, 0);
    sums.store(step_.result + element, kOnlyRow, 0);
    return hn::AllFalse(Ints(), hn::Eq(lowest, hn::Set(Ints(), INT32_MIN)));
  }

  const SparseStep step_;
};

bool add(const SparseStep& step) {
  return step.columns == kSingleRowVectors * kLanes<float> ? Adder<kSingleRowVectors>(step).run()
                                                           : Adder<kSingleRowVectors / 2>(step).run();
}

// As integers, magnitudes keep their order, and NaNs lie beyond infinity.
class LargestMagnitude {
 public:
  HWY_INLINE LargestMagnitude() : largest_(hn::Zero(Ints())) {}

  HWY_INLINE void include(hn::Vec<Floats> values) {
    largest_ = hn::Max(largest_, hn::BitCast(Ints(), hn::Abs(values)));
  }
  HWY_INLINE bool is_finite() const {
    return hn::AllTrue(Ints(), hn::Lt(largest_, hn::BitCast(Ints(), hn::Set(Floats(), infinity<float>()))));
  }

 private:
  hn::Vec<Ints> largest_;
};

bool gather(const float* const* sources, int64_t source_count, const int64_t* offsets, int64_t count,
            int64_t panel_stride, float* panels) {
  LargestMagnitude largest;
  for (int64_t first = 0; first < source_count; first += kPerPanel, panels += panel_stride) {
    for (int64_t i = 0; i < count; ++i) {
      RUNNEL_UNROLLED(v, kPerPanel) {
        const auto values = hn::LoadU(Floats(), sources[first + v] + offsets[i]);
        largest.include(values);
        hn::Store(values, Floats(), panels + i * kPanelWidth + v * kLanes<float>);
      }
    }
  }
  return largest.is_finite();
}

bool are_finite(const float* values, int64_t count) {
  LargestMagnitude largest;
  for (int64_t i = 0; i < count; i += kLanes<float>) largest.include(hn::LoadU(Floats(), values + i));
  return largest.is_finite();
}

}  // namespace

SparseLoops sparse_loops() { return {list, add, gather, are_finite}; }

#else

SparseLoops sparse_loops() { return {}; }

#endif

}  // namespace runnel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::cpu {

SparseLoops sparse_loops() { return RUNNEL_FOR_TARGET(sparse_loops)(); }

}  // namespace runnel::cpu
#endif
